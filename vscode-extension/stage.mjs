// Puts into dist/ what the package holds besides the extension's own code.
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

// The program's source, for the extension to install. Its name on a package index is not ours.
const PROGRAM = ["pyproject.toml", "README.md", "LICENSE", "codeeraser", "cli", "lsp_server"];
const filter = (name) => basename(name) !== "__pycache__";

rmSync(join("dist", "program"), { recursive: true, force: true });
for (const name of PROGRAM) {
  cpSync(join("..", name), join("dist", "program", name), { recursive: true, filter });
}

// VS Code shows no picture that lies beside a README, so they go inside it. The Marketplace shows
// only those that it can fetch: to publish, give `vsce` a `--baseImagesUrl` instead.
const inlined = (_, file) => `](data:image/png;base64,${readFileSync(file, "base64")})`;
const readme = readFileSync("README.md", "utf8").replace(/\]\((images\/[\w-]+\.png)\)/g, inlined);
writeFileSync(join("dist", "README.md"), readme);
