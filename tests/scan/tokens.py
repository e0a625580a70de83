"""A fake of each token format, with the rule that should find it."""

import string

from tests.scan.fakes import ALNUM, Fakes

_UPPER = string.ascii_uppercase + string.digits


def tokens(seed=0):
    f = Fakes(seed)

    def wide(count):
        return f.chars(count - 1, ALNUM + "-_") + f.chars(1)

    return [
        ("aws-access-key-id", "AKIA" + f.chars(16, _UPPER)),
        ("github-token", f.github()),
        ("github-token", f"github_pat_{f.chars(22)}_{f.chars(59)}"),
        ("gitlab-token", "glpat-" + wide(20)),
        ("gitlab-token", "glrt-" + wide(26)),
        ("anthropic-key", f"sk-ant-api03-{wide(93)}AA"),
        ("openrouter-key", "sk-or-v1-" + f.hex(64)),
        ("openai-key", f"sk-{f.chars(20)}T3BlbkFJ{f.chars(20)}"),
        ("openai-key", "sk-" + f.chars(48)),
        ("openai-key", f"sk-proj-{wide(74)}T3BlbkFJ{wide(74)}"),
        ("openai-key", "sk-proj-" + f.chars(48)),
        ("huggingface-token", "hf_" + f.chars(34, string.ascii_letters)),
        ("groq-key", "gsk_" + f.chars(52)),
        ("xai-key", "xai-" + f.chars(80)),
        ("perplexity-key", "pplx-" + f.chars(48)),
        ("replicate-token", "r8_" + f.chars(37)),
        ("langsmith-key", f"lsv2_pt_{f.hex(32)}_{f.hex(10)}"),
        ("google-api-key", "AIza" + wide(35)),
        ("google-oauth", "GOCSPX-" + wide(28)),
        ("google-oauth", "ya29." + wide(120)),
        ("azure-key", f"{f.chars(3)}8Q~{wide(34)}"),
        ("stripe-key", "sk_live_" + f.chars(99)),
        ("stripe-key", "whsec_" + f.chars(32)),
        ("slack-token", f"xoxb-{f.digits(12)}-{f.digits(13)}-{f.chars(24)}"),
        ("slack-token", f"xapp-1-A{f.chars(10, _UPPER)}-{f.digits(13)}-{f.hex(64)}"),
        (
            "slack-webhook",
            f"https://hooks.slack.com/services/T{f.digits(8)}/B{f.digits(8)}/{f.chars(24)}",
        ),
        ("discord-token", f"M{f.chars(25)}.{f.chars(6)}.{wide(38)}"),
        ("discord-webhook", f"https://discord.com/api/webhooks/{f.digits(18)}/{wide(68)}"),
        ("telegram-token", f"{f.digits(10)}:AA{wide(33)}"),
        ("sendgrid-key", f"SG.{wide(22)}.{wide(43)}"),
        ("mailchimp-key", f"{f.hex(32)}-us14"),
        ("mailgun-key", "key-" + f.hex(32)),
        ("twilio-key", "SK" + f.hex(32)),
        ("square-token", "sq0csp-" + wide(43)),
        ("shopify-token", "shpat_" + f.hex(32)),
        ("npm-token", "npm_" + f.chars(36)),
        ("pypi-token", "pypi-AgEIcHlwaS5vcmc" + wide(150)),  # codeeraser:allow
        ("rubygems-key", "rubygems_" + f.hex(48)),
        ("docker-token", "dckr_pat_" + wide(27)),
        ("artifactory-token", "AKCp" + f.chars(69)),
        ("digitalocean-token", "dop_v1_" + f.hex(64)),
        ("databricks-token", "dapi" + f.hex(32)),
        ("vault-token", "hvs." + wide(90)),
        ("vault-token", "s." + f.password(24)),
        ("slack-token", "xoxd-" + f.chars(90)),
        ("terraform-token", f"{f.chars(14)}.atlasv1.{f.chars(67)}"),
        ("doppler-token", "dp.st.prd." + f.chars(43)),
        ("pulumi-token", "pul-" + f.hex(40)),
        ("grafana-token", f"glsa_{f.chars(32)}_{f.hex(8)}"),
        ("sentry-token", "sntryu_" + f.hex(64)),
        ("new-relic-key", "NRAK-" + f.chars(27, _UPPER)),
        ("atlassian-token", "ATATT3" + wide(186)),
        ("linear-key", "lin_api_" + f.chars(40)),
        ("notion-token", "ntn_" + f.chars(46)),
        ("postman-key", f"PMAK-{f.hex(24)}-{f.hex(34)}"),
        ("planetscale-token", "pscale_pw_" + wide(43)),
        ("supabase-key", "sbp_" + f.hex(40)),
        ("tailscale-key", f"tskey-auth-{f.chars(12)}-{f.chars(32)}"),
        ("private-key", "AGE-SECRET-KEY-1" + f.chars(58, _UPPER)),
        ("jwt", f.jwt()),
    ]
