"""Which variables look like secrets, and which ordinary ones must not be lost."""

import base64
import random
import string
import uuid

import pytest

from supervisor.base.seat_variables import value_in_seat

COMMIT = "9c8098d1f6b04a7e5d3c2b1a09f8e7d6c5b4a392"
RANDOM = "q7Zx2LmP9vKd4RtY8bNw3HsJ6cFg1AeU"
UUID = "6f1d2c3b-4a59-4e87-9b1c-0d2e3f4a5b6c"
SECRETS = f"""
STRIPE_SECRET_KEY=abc  PGPASSWORD=1234  MYSQL_PWD=hunter2  DB_PASS_PROD=hunter2  MY_API_KEY=abc  SSHPASS=x1
TF_VAR_db_password=hunter2  npm_config__authToken=abcd  RAILS_MASTER_KEY={COMMIT}  DEPLOY_TOKEN2=abcd
DATABASE_URL=postgres://app:hunter2@db/app  REDIS=redis://:hunter2@cache  BROKER=amqp://app:hun/ter2@queue/
REMOTE=https://{COMMIT}@git.invalid/a  CONNECTION=Server=db;Password=hunter2  JDBC=jdbc:mysql://db/a?password=hunter2
SLACK_WEBHOOK_URL=https://hooks.invalid/a  NOTIFY=https://hooks.invalid/services/T0/B0/{RANDOM}
ANYTHING={RANDOM}  BW_SESSION={RANDOM}==  SALT={COMMIT[:32]}  BUILD_ID=ghp_{COMMIT}  ACCESS=AKIAIOSFODNN7EXAMPLE
SETTINGS={{"apiKey":"hunter2"}}  BUNDLE_GEMS__EXAMPLE__COM=me:hunter2  AGENT_COMPOSE_OUTER_PLAIN=hunter2
HEROKU={UUID}  POSTMARK_SERVER={UUID}  DATADOG_APP={COMMIT}  LICENCE={COMMIT[:24]}
""".split()
ORDINARY = f"""
PATH=/nix/store/0c5wq6mkzp1dz8qv3y7h2r4x9l1bnf5a-bash-5.2/bin:/usr/bin  PWD=/srv/a  OLDPWD=/srv/b
TMPDIR=/var/folders/zz/{RANDOM}/T/  SSH_AUTH_SOCK=/tmp/ssh-{RANDOM}/agent.1  XAUTHORITY=/run/user/1/x  GPG_TTY=/dev/tty
TERM_SESSION_ID=w0t0p0:6F1D2C3B-4A59-4E87-9B1C-0D2E3F4A5B6C  WT_SESSION=6f1d2c3b-4a59-4e87-9b1c-0d2e3f4a5b6c
INVOCATION_ID={COMMIT[:32]}  ATUIN_SESSION={COMMIT[:32]}  BASE={COMMIT}  IMAGE=app@sha256:{COMMIT}{COMMIT[:24]}
AGENT_COMPOSE_LAUNCH_ID={RANDOM}  https_proxy=http://me:hunter2@proxy:3128  NO_PROXY=localhost,.corp
MAX_THINKING_TOKENS=32000  TOKENIZERS_PARALLELISM=false  CLAUDE_CODE_SKIP_BEDROCK_AUTH=1  KEYTIMEOUT=1  AUTH_MODE=basic
PASSWORD_STORE_DIR=/srv/a  SSH_KEY=~/.ssh/id  GIT_AUTHOR_NAME=Ada  GIT_CONFIG_KEY_0=safe.directory
NEXT_PUBLIC_MAPS_KEY={RANDOM}  ORIGIN=ssh://git@git.invalid:22/a  SCOPED=https://npm.invalid:8443/@shop/a
JAVA_OPTS=-XX:+UseContainerSupport,-XX:+HeapDumpOnOutOfMemoryError,-XX:InitiatingHeapOccupancyPercent=45
TOPIC=feature/JIRA-1234-Add-OAuth2-To-iOS  TZ=America/Argentina/ComodRivadavia  HOST=x86_64-conda-linux-gnu
ANTHROPIC_MODEL=us.anthropic.claude-sonnet-4-5-20250929-v1:0  LS_COLORS=rs=0:di=01;34:*.key=01;35
AZURE_TENANT={UUID}  ARM_SUBSCRIPTION_ID={UUID}  GITHUB_SHA={COMMIT}  CI_COMMIT_BEFORE={COMMIT}  GITSHA={COMMIT}
SENTRY_RELEASE={COMMIT}  SECURITYSESSIONID={UUID}  POD=checkout-service-7d9f8b6c5d-x2x9z  STAMP=20270102T173742Z-nightly
TARGET=aarch64-unknown-linux-musl  CROSS=armv7-unknown-linux-gnueabihf  JDK=OpenJDK21U-jdk_x64_linux_hotspot_21
MAIN=AbstractSingletonProxyFactoryBean  CIPHER=TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384
AMI=ubuntu-jammy-amd64-server-20240207
DESCRIBED=v2.14.1-137-g9c8098d1f6b0-dirty  LLM=Meta-Llama-3-70B-Instruct-Q4_K_M
CLUSTER=gke_shop-prod_europe-west1-b_main
QT_QPA_PLATFORMTHEME=qt5ct  WHEEL=cp312-cp312-manylinux2014_x86_64  STORE=mycompanyprodeuwest1logs
GPU=NVIDIA-A100-SXM4-80GB  DRIVE=/c/Users/Ada/AppData/Local/Programs  DISK=/SSD2TB/Datasets/ImageNet2012/train
SCRATCH=/scratch2/{RANDOM}  VOLUME=/Volumes/{RANDOM}
""".split()


def in_seat(entry):
    return value_in_seat(*entry.split("=", 1), (), ())


def test_secrets_are_dropped():
    assert [entry for entry in SECRETS if in_seat(entry) is not None] == []


def test_ordinary_variables_stay():
    assert [entry for entry in ORDINARY if in_seat(entry) != entry.partition("=")[2]] == []


@pytest.mark.parametrize(
    ("entry", "left"),
    [
        ("PIP_INDEX_URL=https://me:hunter2@pypi.invalid/simple", "https://pypi.invalid/simple"),
        ("MAVEN_OPTS=-Xmx2g -Dhttps.proxyPassword=hunter2 -Dhttps.proxyPort=3128", "-Xmx2g -Dhttps.proxyPort=3128"),
        ('JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStorePassword="hunter -2" -ea -Dapi.key=abcdefgh', "-ea"),
        ("EXTRA_ARGS=--token hunter2 --fast --db postgres://app:hunter2@db/app", "--fast"),
        ("GIT_CONFIG_VALUE_0=Authorization: Bearer hunter2", ""),
        ("GIT_CONFIG_KEY_0=url.https://me:hunter2@git.invalid/.insteadOf", "url.https://git.invalid/.insteadOf"),
    ],
)
def test_a_variable_whose_absence_would_mislead_loses_only_its_secret(entry, left):
    assert in_seat(entry) == left


@pytest.mark.parametrize(
    ("alphabet", "misses"),
    [
        (string.ascii_letters + string.digits, 2),
        (string.ascii_letters + string.digits + "-_", 6),
        (string.ascii_lowercase + string.digits, 10),
        (string.ascii_uppercase + "234567", 10),
        ("0123456789abcdef", 0),
    ],
)
def test_nearly_every_random_token_is_told_by_its_shape(alphabet, misses):
    chance = random.Random(1)
    tokens = ["".join(chance.choices(alphabet, k=chance.randint(24, 40))) for _ in range(1000)]
    tokens += [str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(50)]

    assert sum(in_seat(f"ANYTHING={token}") is not None for token in tokens) <= misses


@pytest.mark.parametrize("size", [24, 30, 32, 64])
def test_a_base64_key_that_starts_with_a_slash_is_not_taken_for_a_path(size):
    chance = random.Random(1)
    keys = ["/" + base64.b64encode(chance.randbytes(size)).decode()[1:] for _ in range(1000)]

    assert sum(in_seat(f"ANYTHING={key}") is not None for key in keys) <= 40  # a second slash, or a word
