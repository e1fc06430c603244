"""A settings file loses its secret values, keeps all else, and stays valid for its tool."""

import ast
import configparser
import json
import subprocess
import tomllib
from pathlib import PurePath
from xml.etree import ElementTree

import pytest
import yaml

from supervisor.sandbox.secret_values import format_of, without_secrets

RANDOM = "q7Zx2LmP9vKd4RtY8bNw3HsJ6cFg1AeU"
UUID = "6f1d2c3b-4a59-4e87-9b1c-0d2e3f4a5b6c"
# In each file, «a|b» is a in the user's and b in the seat's.
FILES = {
    "a.bash": """\
export GITHUB_TOKEN«=hunter2|»
export EDITOR=vim DB_PASS=«'hunter 2'|${DB_PASS-}» PAGER=less
  export DATABASE_URL«="postgres://app:hunter2@db/app"|» # mine
# export OLD_TOKEN«=hunter2|»
declare -x API_KEY=«"${API_KEY:-hunter2}"|${API_KEY-}»; OTHER=«RANDOM|${OTHER-}»
export SIGNER«="-----BEGIN PRIVATE KEY-----
hunter2
-----END PRIVATE KEY-----"|»
export CERT_PASSWORD«='hunter
2'|»
alias deploy='DEPLOY_TOKEN=«hunter2|${DEPLOY_TOKEN-}» make deploy' ll='ls -l'
alias me='curl -H "Authorization: Bearer «hunter2|removed»" -u me:«hunter2|removed»'
alias ping='curl https://a.invalid/?token=«hunter2|removed»'
alias db='mysql --password=«hunter2|removed»'
alias my='mysql -u root -p«hunter2|removed» shop' dump="mysqldump -h '$HOST' -p'«hunter 2|removed»' shop"
alias box='sshpass -p «hunter2|removed» ssh -p 22 box' cache='redis-cli -p 6380 -a "«hunter2|removed»"'
alias asks='mysql -u root -p' named='mysql -p shop' given='mysql -p"$PW" shop' list='ls -pa'
alias up='docker run --name mysql -p3306:3306 mysql' hop='sshpass -e ssh -p 22 box' keys='redis-cli -a $PW; ls -a x'
HISTIGNORE='*password=*:ls:*TOKEN=*' CONNECTION=«'Host=db;Password=*hunter2'|${CONNECTION-}»
export NPM_TOKEN="$(pass show "npm token")" GH_TOKEN=$(gh auth token) SECRET=$OTHER npm_config_update_notifier=false
export PATH="$HOME/bin:$PATH" SSH_KEY=~/.ssh/id MAX_THINKING_TOKENS=32000 KEYTIMEOUT=1
grep -c "-----BEGIN RSA PRIVATE KEY-----" "token=" file; echo "done"
lex() { local token=abc pass=first; token="("
  local api_token=«hunter2|${api_token-}» password=«swordfish|${password-}»; }
export MAVEN_OPTS="$MAVEN_OPTS -Xmx2g« -Ddb.password='#hunter 2'|» -Dauth=$AUTH"
export LICENCE«=UUID|»
: "${API_KEY:=«hunter2|»}" "${PAGER:=less}" "${TOKEN:-}" "${TOKEN:?missing}" "${TOKEN:-$OTHER}" "${AUTH:-none}"
curl -d "${DB_PASSWORD:-«hunter2|»}" https://discord.com/api/webhooks/123456789012345678/«RANDOM|removed»
HOOK=«https://discord.com/api/webhooks/123456789012345678/RANDOM|${HOOK-}»
ask() { local token=$1; read -rp "Password: " password; }
""",
    "config.fish": """\
set -gx GITHUB_TOKEN «hunter2|$GITHUB_TOKEN»
status is-login; and set --export DB_PASSWORD «'hunter 2'|$DB_PASSWORD»
set -g fish_key_bindings fish_vi_key_bindings
set -gx NPM_TOKEN (pass npm)
""",
    "fish_variables": "«SETUVAR --export API_TOKEN:hunter2\n|»SETUVAR fish_color_command:blue\n",
    ".npmrc": """\
«//npm.invalid/:_authToken=hunter2
|»@shop:registry=https://«me:hunter2@|»npm.invalid/
«; _auth = "hunter2=="
|»//other.invalid/:_authToken=${NPM_TOKEN}
; Auth: see the wiki
always-auth=true
auth-type=legacy
ca="-----BEGIN CERTIFICATE-----\\nRANDOM\\n-----END CERTIFICATE-----"
""",
    ".yarnrc": '«"//npm.invalid/:_authToken" "hunter2"\n|»registry "https://npm.invalid/"\n',
    ".yarnrc.yml": """\
npmRegistries:
  "//npm.invalid":
    npmAuthToken: «hunter2|""» # mine
    npmAlwaysAuth: true
npmScopes: {shop: {npmAuthIdent: «me:hunter2|""»}}
password: «>
  hunter2|""»
npmAuthToken: "${NPM_TOKEN}"
""",
    ".bundle/config": '---\nBUNDLE_GEMS__EXAMPLE__COM: «"me:hunter2"|""»\nBUNDLE_BUILD__PG: "--with-pg"\n',
    ".condarc": "channels:\n  - https://conda.invalid/t/«ab-6f1d2c3b-4a59-4e87-9b1c-0d2e3f4a5b6c|removed»/shop\n",
    "pip.conf": """\
[global]
index-url = https://«me:hunter2@|»pypi.invalid/
«password: hunter2
|»keyring-provider = import
""",
    "go/env": "GOPROXY=https://«me:hunter2@|»go.invalid,direct\nGOFLAGS=-mod=mod\n",
    "nix.conf": "«access-tokens = git.invalid=hunter2\n|»trusted-public-keys = a-1:RANDOM= b-1:RANDOM=\n",
    ".bunfig.toml": """\
[install.scopes]
shop = { token = «"hunter2"|""», url = "https://npm.invalid/" }
password = «'''
hunter2'''|""»
other = "«RANDOM|removed»"
env_key = "MY_API_KEY"
credential-provider = "cargo:token"
""",
    "settings.json": '{"env": {"DB_PASSWORD": «"hun\\"ter2"|""», "MAX_TOKENS": "32000"}, "apiKeyHelper": "get key"}',
    "settings.xml": """\
<settings><server><id>shop</id><password>«hunter2|»</password><passphrase>«<![CDATA[a<b]]>|»</passphrase>
<privateKey>${user.home}/.ssh/id</privateKey><password>${env.PASSWORD}</password>
<property><name>Private-Token</name><value>«hunter2|»</value></property></server></settings>
""",
    "NuGet.Config": """\
<a><add key="ClearTextPassword" value="«hunter2|»" /><add value='«hunter2|»' key='Password'/>
<add key="nuget.org" value="https://nuget.invalid/v3/index.json" /></a>
""",
    "gradle.properties": "shopPassword=«hunter\\\n  2|»\nsigning.password : «hunter2|»\norg.gradle.jvmargs=-Xmx2g\n",
    "camel.properties": "nexusPass=«hunter2|»\ndbPwd=«1234|»\nproxyBypass=intranet\nsecondPass=true\n",
    "git.ini": """\
[user]
\tsigningKey = ssh-ed25519 AAAAC3NzaC1lZDI1NTE5RANDOM
[url "https://«me:hunter2@|»git.invalid/"]
\tinsteadOf = https://git.invalid/
[credential "https://git.invalid"]
\thelper = "!f() { echo password=«hunter2|removed»; }; f"
[http]
«\textraHeader = Authorization: Basic aHVudGVyMg==
\textraheader = "PRIVATE-TOKEN: hunter2"
|»\textraHeader = X-Team: shop
[github]
«\ttoken = hunter2
|»[alias]
\ttoken = !gh auth token
\ttokens = grep -n token
\tsecrets=log -1 --oneline
\tpass = log -1
\tdeploy = !DEPLOY_TOKEN=«hunter2|removed» make deploy
[sendemail]
«\tsmtpPass = hunter2
|»\tsmtpUser = me
""",
    ".curlrc": """\
«user = "me:hunter2"
-u me:hunter2
-H "X-Api-Key: hunter2"
--oauth2-bearer hunter2
|»silent
user-agent = "a:b"
""",
    "init.lua": """\
local token = get_token()
setup({ api_key = «"hunter2"|""», toggle_key = "<leader>tt" })
ask("Token: ", "x")
""",
    "deploy": """\
#!/usr/bin/env python3
API_TOKEN = «"hunter2"|""»
settings = {"password": «'swordfish'|""», "licence": «"UUID"|""», "tenant": "UUID"}
token, TOKEN_START = get_token("github"), "<%"
token = "name"
secret = getpass("Password: ")
API_KEY: str = «"hunter2"|""»
DB_PASSWORD: Final[str] = «"correct horse battery"|""»
given = os.environ.get("API_TOKEN", «"hunter2"|""»), os.getenv('DB_PASSWORD', «'swordfish'|""»), get("COLOUR", "green")
names = ("API_TOKEN", "hunter2"), row.get("token", "none"), os.getenv("TOKEN", "OTHER_TOKEN")
other = os.getenv("API_TOKEN") or «"hunter2"|""»
headers = {"Authorization": "Bearer «hunter2|removed»"}, {"Authorization": "Bearer " + token}
words = {"password": "Your password: ", "token": "the next token"}, {"Authorization": f"Bearer {token}"}
ICON = """
    + '"""'
    + """
RANDOMRANDOM
RANDOMRANDOM
"""
    + '"""\n',
    "CLAUDE.md": """\
Token: ask the vault.
Pin 9c8098d1f6b04a7e5d3c2b1a09f8e7d6c5b4a392 in AbstractSingletonProxyFactoryBean.
""",
}


def checked_by(*command):
    return lambda text: subprocess.run(command, input=text, text=True, check=True, capture_output=True)


PARSERS = {
    "a.bash": checked_by("bash", "-n"),
    "git.ini": checked_by("git", "config", "--list", "--file=-"),
    "pip.conf": lambda text: configparser.ConfigParser().read_string(text),
    "deploy": ast.parse,
    ".bunfig.toml": tomllib.loads,
    "settings.json": json.loads,
    **dict.fromkeys((".yarnrc.yml", ".bundle/config", ".condarc"), yaml.safe_load),
    **dict.fromkeys(("settings.xml", "NuGet.Config"), ElementTree.fromstring),
}
SAVED_AS = {
    "plain": str.encode,
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "odd bytes": lambda text: text.encode() + b"\n\xff\0\xe9",
}


def both_sides(name):
    first, *parts = FILES[name].replace("RANDOM", RANDOM).replace("UUID", UUID).split("«")
    choices = [(part.partition("»")[0].split("|"), part.partition("»")[2]) for part in parts]
    return [first + "".join(choice[side] + rest for choice, rest in choices) for side in (0, 1)]


@pytest.mark.parametrize("name", FILES)
def test_a_file_keeps_everything_but_its_secret_values(name):
    users, seats = both_sides(name)
    kind = format_of(PurePath(name)) or "script"

    assert without_secrets(users.encode(), kind).decode() == seats
    for saved in SAVED_AS.values():
        assert without_secrets(saved(users), kind) == saved(seats)
    for text in (users, seats) if name in PARSERS else ():
        PARSERS[name](text)


def test_a_hidden_variable_and_those_in_a_file_of_secrets_lose_any_value():
    text = b"export A=plain\nexport B=plain\nexport PATH=/srv/bin:$PATH\n"

    assert without_secrets(text, "shell", {"A"}) == text.replace(b"A=plain", b"A")
    assert without_secrets(text, "shell", is_all_secret=True) == text.replace(b"=plain", b"")
