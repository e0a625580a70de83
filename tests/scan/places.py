"""Places where a secret is written, as (file name, text). § stands for the secret.

⏎ is a line end. ¦ is nothing: it breaks a name that a scan of this file would take seriously.
"""

_TABLE = r"""
a.py | DB_PASSWORD = "§"
a.py | password = (⏎    "§"⏎)
a.py | password = \⏎    "§"
a.py | class C:⏎    password: Optional[str] = '§'
a.py | class C:⏎    password: SecretStr = SecretStr("§")
a.py | class C:⏎    password: str = Field(default="§", min_length=8)
a.py | conn = connect(host="db", user="app", password="§")
a.py | def login(user, password="§"): ...
a.py | os.environ["DB_PASSWORD"] = "§"
a.py | password = os.environ.get("DB_PASSWORD", "§")
a.py | password = os.getenv("DB_LOGIN", "§")
a.py | password = os.getenv("DB_PASSWORD") or "§"
a.py | password = "§" if live else None
a.py | if password == "§":⏎    pass
a.py | self._client_secret = b"§"
a.py | client_id = "web"; client_secret = "§"
a.py | user, pass¦word = "deploy", "§"
a.py | PASSWORDS = {"admin": "§"}
a.py | api_key = os.getenv(NAME,⏎    default="§")
a.py | # api_key = §
a.py | ENV = '''⏎API_TOKEN=§⏎'''
a.js | const token = live⏎  ? "§"⏎  : null;
a.py | API_KEYS = ["§"]
a.py | STRIPE_API_KEY_LIVE = '''§'''
a.py | # old password: §
a.py | parser.add_argument("--password", default="§")
a.py | smtp.login("mailer", "§")
a.py | requests.get(url, auth=("deploy", "§"))
a.py | dsn = "host=db user=app password=§ sslmode=require"
a.py | def broken(:⏎    password = "§"⏎  ]]
a.py | headers = {"X-Api-Key": "§"}
a.py | headers = {"Authorization": "Bearer §"}
a.py | contraseña = "§"
a.js | const apiKey = `§`;
a.js | const password = process.env.DB_PASSWORD || '§';
a.js | module.exports = { db: { 'password': '§' } };
a.js | const transport = { auth: { user: 'mailer', pass: '§' } };
a.js | const apiToken =⏎  '§';
a.js | xhr.setRequestHeader("X-Auth-Token", "§");
a.jsx | const map = <Map apiKey="§" zoom={3} />;
a.ts | class C { private readonly secret: string = "§"; }
a.ts | const token: string | undefined = env.TOKEN ?? "§";
a.vue | <script>⏎const password = "§"⏎</script>
a.go | package a⏎var dbPassword string = "§"
a.go | package a⏎const apiKey = `§`
a.go | package a⏎var c = Config{User: "app", Password: "§"}
a.go | package a⏎var jwtSecret = []byte("§")
a.go | package a⏎func f() { sql.Open("mysql", "app:§@tcp(db:3306)/shop") }
a.go | package a⏎var p = flag.String("password", "§", "for the database")
a.java | class A { private static final String DB_PASSWORD = "§"; }
a.java | class A { void f() { source.setPassword("§"); } }
a.java | class A { void f() { props.put("mail.password", "§"); } }
a.java | class A { char[] password = "§".toCharArray(); }
a.java | class A { void f() { DriverManager.getConnection(url, "app", "§"); } }
a.java | class A { boolean f() { return password.equals("§"); } }
a.java | class A { String u = "jdbc:mysql://db/shop?user=app&password=§&ssl=true"; }
a.kt | val password: String = "§"
a.kt | val m = mapOf("password" to "§")
a.swift | let apiKey: String = "§"
a.rs | const API_KEY: &'static str = "§";
a.rs | fn f() { let password = String::from("§"); }
a.rs | fn f() { let c = Config { password: "§".to_string() }; }
a.c | static const char password[] = "§";
a.c | #define WIFI_PASSWORD "§"
a.cpp | const std::string kApiKey{"§"};
a.cs | class A { public string Password { get; set; } = "§"; }
a.cs | class A { string c = @"Server=db;User Id=sa;Password=§;Encrypt=true"; }
a.rb | config = { :password => '§' }
a.rb | Client.new(api_key: "§")
a.rb | password = ENV.fetch("DB_PASSWORD") { "§" }
a.rb | ENV["SECRET_KEY_BASE"] ||= "§"
a.php | <?php $db = ['password' => '§'];
a.php | <?php define('DB_PASSWORD', '§');
a.scala | val password: String = "§"
a.lua | local password = "§"
a.R | password <- "§"
build.gradle | release {⏎    storePassword "§"⏎}
a.ps1 | $pw = ConvertTo-SecureString "§" -AsPlainText -Force
a.sql | CREATE ROLE app WITH LOGIN PASSWORD '§';
a.sql | create user app with password '§';
a.sql | CREATE USER 'app'@'%' IDENTIFIED BY '§';
a.tf | resource "db" "main" {⏎  master_password = "§"⏎}
a.tf | variable "db_password" {⏎  type = string⏎  default = "§"⏎}
a.json | {"db": {"password": "§"}}
a.json | [{"name": "DB_PASSWORD", "value": "§"}]
a.json | {"body": "{\"password\": \"§\"}"}
a.json | {"password":⏎  "§"}
a.ipynb | {"cells": [{"source": ["%env API_KEY=§\n"]}]}
a.ipynb | {"cells": [{"source": "import db\npassword = '§'\nrun()"}]}
a.ipynb | {"cells": [{"source": ["os.environ[\"API_KEY\"] = \"§\"\n"]}]}
a.yaml | db:⏎  password: § # since March
a.yaml | db: {user: app, password: §, port: 5432}
a.yaml | password: &shared §
a.yaml | password: >-⏎  §⏎user: app
a.yaml | password:⏎  §⏎user: app
a.yaml | environment:⏎  - POSTGRES_PASSWORD=§⏎  - TZ=UTC
a.yaml | environment: ["DB_PASSWORD=§"]
a.yaml | env:⏎  - name: DB_PASSWORD⏎    value: "§"
a.yaml | env:⏎  - name: DB_PASSWORD⏎    value: §
a.yaml | env:⏎  - value: §⏎    name: DB_PASSWORD
a.yaml | password: ${DB_PASSWORD:§}
a.yaml.j2 | {% if live %}⏎password: §⏎{% endif %}
a.toml | [db]⏎password = '§'
a.ini | [db]⏎Password : §
a.properties | spring.datasource.password=§
a.properties | db.password §
a.xml | <add key="SmtpPassword" value="§" />
a.xml | <user name="deploy" password="§"/>
a.xml | <property name="password">§</property>
a.xml | <password><![CDATA[§]]></password>
a.xml | <db:password>⏎  §⏎</db:password>
a.xml | <name>db.password</name>⏎<value>§</value>
a.plist | <key>ApiKey</key>⏎<string>§</string>
.env | export SMTP_PASS=§
.env | # DB_PASSWORD=§
.env.local | REDIS_URL=redis://:§@cache:6379/0
.env | CONNECTION=Server=db;Pwd=§;Uid=sa
.npmrc | //registry.internal/:_authToken=§
.netrc | machine git.internal login deploy password §
.netrc | machine git.internal⏎  login deploy⏎  password §
.pgpass | db:5432:shop:app:§
redis.conf | requirepass §
Dockerfile | FROM base⏎ENV DB_PASSWORD §
Dockerfile | ENV MODE=live \⏎    API_TOKEN=§ \⏎    TZ=UTC
Makefile | API_KEY ?= §
a.sh | PGPASSWORD=§ psql -h db
a.sh | export API_TOKEN='§'
a.sh | : "${DB_PASSWORD:-§}"
a.sh | deploy --password § --force
a.sh | deploy --api-key=§
a.sh | mysql -h db -u root -p§ shop
a.sh | docker login -u ci -p § registry.internal
a.sh | docker run -e MYSQL_ROOT_PASSWORD=§ mysql
a.sh | sshpass -p '§' ssh build
a.sh | curl -u deploy:§ https://ci.internal/job
a.sh | curl -H "X-API-Key: §" https://api.internal
a.sh | curl -d '{"password":"§"}' https://api.internal
a.sh | git clone https://ci:§@git.internal/shop.git
a.bat | set DB_PASSWORD=§
a.md | Sign in with password: `§`
a.md | **Password:** §
a.md | ```⏎export API_KEY=§⏎```
a.http | GET /orders⏎Authorization: Token §
a.py | auth = HTTPBasicAuth(⏎    "mailer",⏎    "§",⏎)
a.py | run(["deploy", "--token", "§"])
a.py | config.set("db", "password", "§")
a.js | jwt.sign({ id, role }, "§");
a.java | class A { Object c = builder().clientSecret("§").build(); }
a.php | <?php $db = new PDO($dsn, 'shop', '§');
a.clj | {:user "app" :password "§"}
a.sql | alter user app password '§';
a.sh | curl -udeploy:§ https://ci.internal/job
a.sh | docker login \⏎  -u ci \⏎  -p § \⏎  registry.internal
a.sh | mysql \⏎  -p§ shop
a.sh | echo "§" | docker login -u ci --password-stdin
a.sh | deploy --password=§|tee log
a.yaml | script:⏎  - PGPASSWORD=§ psql -h db
a.yaml | run: |⏎  API_TOKEN=§ ./deploy.sh live
a.yaml | args:⏎  - --password⏎  - §
a.yaml | - name: DB_PASSWORD⏎  # since March⏎  value: §
a.yaml | DbPassword:⏎  Type: String⏎  NoEcho: true⏎  Default: §
a.xml | <string name="maps_api_key" translatable="false">§</string>
a.xml | <meta-data android:name="com.maps.API_KEY" android:value="§"/>
a.json | {"url": "postgres:\/\/app:§@db\/shop"}
.netrc | machine git.internal password § login deploy
nginx.conf | proxy_set_header X-Api-Key §;
a.md | The admin password is §.
a.md | | password | § |
a.md | - **API key:** §
door-lock | password=§
a.yaml | - {name: DB_PASSWORD, value: §}
a.conf | account main⏎    password §
a.rb | password = %q(§)
a.tf | password = <<EOT⏎§⏎EOT
a.fish | set -x API_TOKEN §
a.sh | npm config set //registry.internal/:_authToken §
a.sh | rows=$(mysql -p§|wc -l)
a.sh | page=$(curl -u deploy:§); ls
a.sh | twine upload -u ci -p § dist/*
notes | mongodb+srv://app:§@cluster0.internal/shop
"""

_QUIET_TABLE = r"""
a.py | password = load_password2(config)
a.py | password = password1
a.py | api_key = settings.api_key_v2
a.py | token = f"{user}:{stamp}:v2abc"
a.py | query = "password=" + quote(p1) + "&user=" + name
a.py | password = input("Password: ")
a.py | password = form["password1"]
a.py | password = data.get("user_pw2", "")
a.py | PASSWORD_FIELD = "j_password2"
a.py | PASSWORD = "password"
a.py | API_KEY_ENV = "SERVICE2_API_KEY"
a.py | API_KEY = "your-api-key-here"
a.py | SECRET_KEY = "changeme"
a.py | token = "test-token-1"
a.py | password = "%(db_password)s"
a.py | password = "********"
a.py | pad_token = "<|endoftext|>"
a.py | token = r"[A-Za-z0-9_]+"
a.py | key = "layers.0.self_attn.q_proj.weight"
a.py | key = "SomeVeryLongClassName2Identifier"
a.py | # You can pass `strict=False` or pass "mode=fast2".
a.py | fields = ("password", "password2")
a.py | raise Error("Invalid token: expected utf8 text")
a.py | password_hash = "¤"
a.py | commit = "¤"
a.py | cache_key = "¤"
a.py | public_key = "§"
a.py | next_page_token = "§"
a.py | ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
a.py | private_key = "/etc/ssl/private/site2.pem"
a.py | token_url = "https://login.internal/oauth2/token"
a.py | url = f"postgres://{user}:{password}@{host}/shop"
a.py | url = "postgres://user:password@localhost/shop"
a.py | url = "https://registry.internal:8443/@scope/pkg"
a.py | version = "1.22.333.4"; oid = "1.3.6.1.4.1"
a.py | host = "10.1.2.3"; docs = "203.0.113.9"; mail = "someone@example.com"
a.py | @app.route("/x")⏎def f(): return a@b.T
a.js | const type = hidden ? "password" : "text";
a.js | const name = fresh ? "password" : "passcode2";
a.py | SCHEMAS = {"Cloud::Gateway::ApiKey": "¤"}
a.json | {"lockToken": "§"}
a.py | password = password + "anonymous@"
a.js | const o = { token: "blahblahblah", apiKey: "deadbeef00c0ffee" };
a.js | fetch(url, { credentials: "same-origin" });
a.js | const token = `${prefix}-abc123`;
a.js | const o = { password: hashedPassword2, key: "componentDidMount" };
a.js | import logo from "./logo@2x.png";
a.ts | interface U { password: string; tok¦en: Base64String }
a.go | package a⏎type U struct { Password string `json:"password1,omitempty"` }
a.java | class A { @Value("${db.password}") String password; }
a.rb | password = "#{prefix}abc123"
a.tf | password = var.db_password2
a.json | {"password": "Passwort", "newPassword": "Enter a new password", "secret": "秘密のキー123"}
a.json | {"password": "Mot de passe", "token": "Jeton d'accès"}
a.json | {"dependencies": {"js-tokens": "^4.0.0", "generate-password": "1.7.1"}}
a.yaml | password: "{{ vault_db_password }}"
a.yaml | token: ${{ secrets.GITHUB_TOKEN }}
a.yaml | password: !Ref DbPassword
a.yaml | password: *shared
a.yaml | password:⏎  type: string⏎  minLength: 8
a.yaml | password:⏎  secretKeyRef:⏎    name: db-v2⏎    key: password
a.yaml | existingSecret: shop-db-v2
a.yaml | password: ENC[AES256_GCM,data:§,type:str]
a.yaml | password: $2b$12$§
a.yaml | password: <your password>
a.yaml | id-token: write⏎persist-credentials: false
a.yaml | secret: arn:aws:secretsmanager:eu-west-1:1:secret:db-Ab12Cd
a.yaml | image: app@sha256:¤
a.yaml | - uses: actions/checkout@¤
a.xml | <password>${env.DEPLOY_PASSWORD}</password>
a.xml | <assemblyIdentity name="Json" publicKeyToken="¤" />
a.html | <input type="password" name="password" id="password1" autocomplete="new-password">
a.html | <script integrity="sha384-§"></script>
.env | DB_PASS¦WORD=⏎DB_HOST=db01.internal
.env | DB_PASSWORD_FILE=/run/secrets/db1
.env | API_KEY=xxxxxxxxxxxxxxxx
a.sh | PASSWORD=$(cat /run/secrets/db1)
a.sh | PASSWORD="$1"; TOKEN=$ci_token2
a.sh | mysql -u root -p shop_live2
a.sh | mysql -u root -p"$DB_PASSWORD"
a.sh | docker run -u 1000:1000 -p 8080:80 app
a.sh | docker login --password-stdin registry2.internal
a.sh | curl -H "Authorization: Bearer $TOKEN" "$URL"
a.sh | git clone git@github.com:team/shop.git
a.md | The password is stored in the vault. Password: required.
a.md | Basic internationalization is covered by Bearer authentication.
a.md | The password is required. | password | varchar(255) |
a.py | add_argument("--password", "--passwd2")
a.yaml | args:⏎  - --password⏎  - --verbose2
a.yaml | secrets:⏎  - db_password_2024
a.yaml | script:⏎  - API_TOKEN=$(vault read db1) ./deploy.sh
a.yaml | volumes:⏎  - /etc/passwd:/etc/passwd:ro
a.yaml | image: oci://redis:bookworm@sha256:¤
a.json | {"dependencies": {"app-password": "workspace:*", "check-password": "latest"}}
a.css | .password:hover{color:#a1b2c3}
a.html | <label for="password">wachtwoord</label> <b class="token" id="a">somefunc1x</b>
authorized_keys | ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI§
Cargo.lock | checksum = "¤"⏎token = "§"
"""


def _rows(table):
    rows = (row.split(" | ", 1) for row in table.strip().splitlines())
    return [(path, text.replace("⏎", "\n").replace("¦", "") + "\n") for path, text in rows]


PLACES = _rows(_TABLE)
# Here § is a random string and ¤ a hex digest, and neither is a secret.
QUIET = _rows(_QUIET_TABLE)
