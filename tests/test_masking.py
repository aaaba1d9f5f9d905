"""The secrets of HTTP headers, connectors and vendors' tokens. tests/triage follows others to each output."""

import json
import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparksleuth.masking import (
    KnownSecrets,
    clean_log,
    cleaned,
    is_secret_setting,
    mask_text,
    secrets_in_lines,
    secrets_in_setting,
    shown_setting,
)

SECRET = "Zq9xW7vK3mT5" * 3


@pytest.mark.parametrize(
    "carrier",
    [
        "Authorization: ApiKey {}",
        "Authorization: SharedKey account:{}",
        "Authorization: {} Accept2",
        "Cookie: theme=dark; session={}; lang=en",
        'Set-Cookie: id="u=etl&t=simple&e=1&s={}"; Path=/',
        "hadoop.auth={}",
        "GET http://nn:9870/webhdfs/v1/a?op=OPEN&delegation={}",
        "https://fn.example/api/run?code={}",
        "eventhubs.connectionString -> {}",
        "spark.redis.auth={}",
        "spark.cosmos.masterKey={}",
        "spark.executorEnv.VENDOR_KEY={}",
        "client-key-data: {}",
        "Ocp-Apim-Subscription-Key: {}",
        "sshpass -p {} ssh edge",
        "spark-submit --conf spark.executorEnv.VENDOR={} job.py",
        '--conf "spark.kubernetes.driverEnv.VENDOR={}"',
        "(spark.yarn.appMasterEnv.VENDOR,{})",
        "spark.emr-serverless.driverEnv.VENDOR   {}",
        '[["spark.sql.catalog.a.header.X-Who","{}"]]',
        '.config("spark.executorEnv.VENDOR", "{}")',
        'export VENDOR="{}"',
        "  env:\n    VENDOR -> {}\n    SPARK_USER -> etl",
        "spark-submit job.py --vendor {} --day 3",
        "Command '['spark-submit', 'job.py', '--vendor', '{}']' returned",
        "java -Dvendor.id={} -Xmx1g",
        'spark.read.option("vendor", "{}").load()',
        "spark.read.options(vendor='{}', header=True)",
        'spark.sql("SET acme.vendor={}")',
        "== SQL ==\nSET acme.vendor = {}",
        "...h 'a', token '{}')",
        "Driver={{ODBC Driver 18}};Server=db;Vendor={};Encrypt=true",
        "staticinvoke(class a.ExpressionImplUtils, BinaryType, aesEncrypt, cast(a#1 as binary), {}, GCM)",
        "Project [coalesce(a#1, {}) AS db_password#2]",
        "Project [aes_encrypt(aes_decrypt(a#1, {0}, GCM, DEFAULT, ), {0}, GCM, DEFAULT, , )#2]",
        "select aes_encrypt(a, '{}",
        "headers={{'Accept': 'a/b', 'Who': '{0}', 'Else': b'{0}'}}",
        '{{"headers": {{\n  "Accept": ["a/b"],\n  "Who": ["{0}", "{0}"],\n  "Else": "{0}"}}}}',
        r"{{\"headers\":{{\"Accept\":\"a/b\",\"Who\":\"{}\"}}}}",
        "requestHeaders={{Accept=a/b, Who=a, {0}, Else=[{0}], Last={0}}}",
        'headers=[Accept:"a/b", Who:"{}"]',
        "headers=[('Accept', 'a/b'), ('Who', '{}')]",
        "Headers({{'host': 'a', 'who': '{}'}})",
        "headers: CaseInsensitiveDict({{'Who': '{}'}})",
        "headers = Map(Accept -> a/b, Tenant-Name -> {})",
        "sent {{'X-Auth': '{}'}}",
        "curl -H 'X-Auth: {}' https://h",
        "url: /v1/x?key={0}&page=2&code={0} (Caused by",
        "https://h/a?debug&auth={0}&amp;t={0}",
        "h/login?redirect_url=https://h/a?t={}",
        "Project [map(keys: [Authorization,x-api-key], values: [Bearer {0},{0}]) AS h#1]",
        "Project [map(keys: [Who], values: [{}]) AS headers#1]",
        "Project [map(keys: [pw,b], values: [{}",
        "select MAP(\n  'Accept', 'a/b',\n  'X-Auth', '{}')",
        *(f"using {prefix}{{}}" for prefix in ("sk-ant-api03-", "sk-proj-", "glpat-", "hf_", "ya29.")),
    ],
)
def test_a_secret_goes_whole_and_once(carrier):
    masked = mask_text(carrier.format(SECRET))
    assert "Zq9" not in masked and "mT5" not in masked
    assert mask_text(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "as:etl (auth:KERBEROS) jdbc:hive2://h/db;auth=noSasl hadoop.security.auth_to_local=DEFAULT",
        "PARTITION_KEY=day DUPLICATED_MAP_KEY: 1 exit code=137 https://h/a?op=OPEN&code=404",
        "task-result-getter-0 hf_transformers sequenceNumber=3, masterKeyId=812",
        "Unexpected token 'from'; --out names one of the input files; exited with (code 1370)",
        "spark-submit --master yarn --executor-memory 4g --conf spark.sql.shuffle.partitions=4000 job.py",
        "-Dlog4j.configurationFile=a.xml -Djava.io.tmpdir=/mnt/tmp -Duser.timezone=UTC",
        "OPTIONS (path 's3://b/a', header 'true', maxFilesPerTrigger 1000, dbtable 'shop.orders')",
        "Exchange hashpartitioning(token#1, 200), ENSURE_REQUIREMENTS, [plan_id=47211]",
        "Project [id#0L, a#1 AS token#2, 7000 AS token_count#3], (token#2 = token#9), (region#4 = emea)",
        "Container [pid=4242,containerID=container_1_2_01_000003] is running beyond its limits",
        "headers={'Content-Type': 'text/csv', 'x-amz-request-id': '4F2A'} Header: id, name; linux-x86: a",
        "GET /v1/items?page=12000&format=json&api-version=2024-01-01. Is a=b? rlike(a#1, (?i)x=y)",
        "Project [map(keys: [de,fr], values: [Germany,France])[a#1] AS b#2, [1,2] AS c#3, f(a#1, b#2)#4]",
        "Project [named_struct(key, a#1, value, emea) AS b#2], [In(a, [emea,apac])], explode([emea,apac])",
        "update t\nset a = 'b'",
        "at a.ExpressionImplUtils.aesEncrypt(ExpressionImplUtils.java:70) at a.B.decrypt(B.java:1)",
    ],
)
def test_look_alikes_stay(text):
    assert mask_text(text) == text


def test_settings_and_arguments_that_name_a_secret():
    assert is_secret_setting("spark.yarn.appMasterEnv.VENDOR_KEY", "1")
    assert not is_secret_setting("spark.authenticate", "true")
    given = {"spark.redis.auth": 1234, "args": ["--master-key", "a", "--master", "yarn"]}
    assert cleaned(given) == {
        "spark.redis.auth": "[redacted]",
        "args": ["--master-key", "[redacted]", "--master", "yarn"],
    }


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("spark.executorEnv.PYTHONPATH", "/opt/a.zip"),
        ("spark.acme.input", "s3://b/orders"),
        ("spark.acme.feature", "fast-path"),
        ("spark.acme.env", "prod"),
        ("spark.acme.partitionKey", "day"),
        ("spark.sql.mapKeyDedupPolicy", "LAST_WIN"),
        ("spark.app.id", "spark-8f14e45fceea167a5a36dedd4bea2543"),
        ("hive.exec.dynamic.partition.mode", "nonstrict"),
        ("spark.driver.extraJavaOptions", "--add-opens=java.base/java.nio=ALL-UNNAMED -XX:+UseG1GC"),
    ],
)
def test_harmless_settings_stay(key, value):
    assert shown_setting(key, value) == value


def test_a_setting_that_looks_like_a_random_token_is_withheld():
    assert shown_setting("spark.acme.vendor", SECRET) == "[redacted]"


def test_an_argument_is_withheld_unless_its_flag_is_known_to_be_harmless():
    given = ["--vendor", "abcd", "--other=abcd", "--dry-run", "--input", "abcd"]
    assert cleaned(given) == ["--vendor", "[redacted]", "--other=[redacted]", *given[3:]]
    assert cleaned(["--conf", "spark.executorEnv.A=b c"]) == ["--conf", "spark.executorEnv.A=[redacted]"]


@given(
    st.text("ab1 ,;=()'\"-", max_size=12),
    st.sampled_from(
        [
            "Project [aes_encrypt(a, Zq9{}mT5, GCM, DEFAULT, , )#2]",
            "Project [a#1, Zq9{}mT5 AS api_key#2]",
            "CREATE TABLE t OPTIONS (vendor {!r}, path 'a')",
        ]
    ),
)
def test_punctuation_in_a_literal_does_not_end_it(inside, carrier):
    masked = mask_text(carrier.format(f"Zq9{inside}mT5" if "!r" in carrier else inside))
    assert "Zq9" not in masked and "mT5" not in masked


def test_harmless_headers_stay_beside_secret_ones():
    plan = "map(keys: [Accept,X-Who], values: [text/csv,{}]) AS h#1"
    assert mask_text(plan.format(SECRET)) == plan.format("[redacted]")


@pytest.mark.parametrize(
    ("key", "value", "secret"),
    [
        ("spark.acme.db.pw", "sunshine", "sunshine"),
        ("spark.acme.db.pw", "a b/c!", "a b/c!"),
        ("spark.executorEnv.VENDOR", SECRET, SECRET),
        ("spark.sql.catalog.a.header.Authorization", f"Bearer {SECRET}", SECRET),
        ("spark.acme.url", "postgresql://etl:sunshine@db/shop", "sunshine"),
        ("spark.acme.url", "jdbc:acme://db?user=etl&password=sunshine&ssl=true", "sunshine"),
        ("spark.driver.extraJavaOptions", "-Ddb.pw=sunshine -Xss4m", "sunshine"),
    ],
)
def test_the_secret_of_a_setting_is_withheld_where_it_stands_bare(key, value, secret):
    known = KnownSecrets(secrets_in_setting(key, value))
    assert known.withheld(f"login as etl with {secret}.") == "login as etl with [redacted]."


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("spark.acme.useToken", "false"),
        ("spark.acme.db.pw", "spark"),
        ("spark.acme.db.pw", "abc"),
        ("spark.acme.max_token", "100000"),
        ("spark.acme.password", "*********(redacted)"),
        ("spark.acme.dedup.key", "customer_id"),
        ("spark.executorEnv.TABLE", "orders_2024"),
        ("spark.executorEnv.INPUT", "s3://b/run20240304"),
        ("spark.acme.credential", "/etc/acme/login.json"),
        ("spark.hadoop.fs.s3a.aws.credentials.provider", "org.apache.hadoop.fs.s3a.S3AV2Provider"),
    ],
)
def test_a_common_value_of_a_withheld_setting_stays_elsewhere(key, value):
    assert secrets_in_setting(key, value) == set()


def test_a_password_that_is_a_word_stays_inside_names():
    text = "com.orders.Job read /data/orders/a and orders_2024"
    assert KnownSecrets(["orders"]).withheld(text) == text


@given(st.lists(st.text("a1!", min_size=4, max_size=7).map("!".__add__), max_size=4), st.text("a1! "))
def test_known_secrets_go_alike_whether_few_or_many(values, filler):
    text = filler.join(["", *values, ""])
    shown = KnownSecrets(values).withheld(text)
    assert not any(value in shown for value in values)
    assert KnownSecrets([*values, *(f"other{number}" for number in range(200))]).withheld(text) == shown


QUOTINGS = [
    shlex.join,
    lambda words: shlex.join(words).replace("""'"'"'""", r"'\''"),
    subprocess.list2cmdline,
    json.dumps,
    repr,
]


@pytest.mark.parametrize("quoted", QUOTINGS)
@pytest.mark.parametrize(
    "arguments",
    [
        ["--conf", "spark.hadoop.mapreduce.map.env=A=x,B={}"],
        ["--conf", "spark.acme.password=a;b={}"],
        ["--conf", "spark.executorEnv.LOGIN=a b {}"],
        ["--conf", "spark.acme.password=it's {}"],
        ["--conf", 'spark.acme.password=a "b" {}'],
        ["--conf", "spark.driver.extraJavaOptions=-Xss4m -Dvendor='a {}' -Xmn1g"],
        ["--conf", 'spark.driver.extraJavaOptions=-Dvendor="a {}"'],
        ["--driver-java-options", "-Dvendor='a {}'"],
        ["-Dmapreduce.map.env=A=x,B={}"],
        ["-Dvendor=a {}"],
        ["--vendor=a {}"],
        ["--vendor", "a=x,b={}"],
        ["--vendor", "it's {}"],
    ],
)
def test_an_argument_of_a_quoted_command_is_withheld_whole(quoted, arguments):
    words = ["spark-submit", *(each.format("sunshine") for each in arguments), "--queue", "etl", "job.py"]
    shown = mask_text(f"Command failed: {quoted(words)}")
    assert "sunshine" not in shown and "etl" in shown and "job.py" in shown


@pytest.mark.parametrize(
    ("sentence", "secret"),
    [
        ("the password is {}", "hunter2hunter2"),
        ("INFO Job: The password for user etl is {}, and the port 5432", "hunter2"),
        ("Connecting as etl with password {} to db", "P@ssword"),
        ("DB_PASSWORD was set to {}.", "swordfish"),
        ("my password is {}\r\nnext", "correcthorse"),
        ("the passphrase is '{}' now", "open sesame"),
        ("password for etl: {}", "hunter2"),
        ("the password is {} but login failed", "swordfish"),
        ("Connecting with password {} to warehouse", "correct-horse"),
        ("the API key is {}", "correct-horse-staples"),
        ("password is {}", "84629175"),
        ("The API key is {}", "k3y-a9"),
        ("client secret was {} yesterday", "Xy7~abc"),
        ("Using token {} for the call", "9f8e7d6c5b4a3921"),
        (r'{{"msg":"the password is {}"}}', "hunter2"),
    ],
)
def test_a_secret_in_a_sentence_goes(sentence, secret):
    masked = mask_text(sentence.format(secret))
    assert masked == sentence.format("[redacted]") == mask_text(masked)


@pytest.mark.parametrize(
    "sentence",
    [
        *(f"The password is {word}." for word in ("incorrect", "required", "wrong", "empty", "too short")),
        "Password is invalid! The token is expired; the secret is missing",
        "password authentication failed for user etl2",
        "The password is required for this user; the password is only for tests; the secret is db-creds",
        "Logging in using password authentication, with password from the vault, with password rules off",
        "Access denied for user 'etl'@'10.0.0.1' (using password: NO); Unexpected token: SELECT at line 3",
        "The password is longer than 72 bytes. The password was changed on 2027-01-02",
        "The password is SHA-256 hashed; the token is base64 encoded; the password is /etc/job/pw1",
        "Unexpected token col1_total2 at line 3; mismatched token 'a1b2c3d4e5f6g7'",
        'secret db-creds-v2 not found; the token is 3600s old; secret "spark-4f9a2c7e1b" not found',
        "token (token for etl2 owner=etl2) is expired; token for application_1700000000000_0007 is gone",
        "The access key is not valid; the partition key is day1; credentials are EXPIRED",
    ],
)
def test_a_sentence_about_a_secret_stays(sentence):
    assert mask_text(sentence) == sentence


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("INFO conf: spark.db.password={}", "swordfish"),
        ("(spark.hadoop.fs.s3a.secret.key,{})", "aB3/xY+z"),
        ("exec java '-Dspark.executorEnv.VENDOR={}' Main", "a1b2c3d4e5"),
        ('export DB_PASSWORD="{}"', "swordfish"),
        ("    API_TOKEN -> {}", "swordfish"),
        ("job.py --password {} --day 3", "hunter2"),
        ("{{'user': 'etl', 'password': '{}'}}", "hunter2"),
        ("url jdbc:postgresql://db/a?user=etl&password={}&ssl=true", "hunter2"),
        ("postgresql://etl:{}@db/a", "hunter2"),
        ("the password is {}", "hunter2"),
        ("the password is {}", "swordfish"),
        ("INFO Load: password: {}", "swordfish"),
        ("postgresql://etl:{}@db/a", "amazing"),
        ("{{'password': '{}'}}", "correct_horse"),
        ("the password for etl_user is {}", "hunter2"),
        ("password set to {}", "hunter2"),
        ("API key is {}", "hunter2"),
        ("DB_PASS={}", "hunter2"),
        ("Authorization: Bearer {}", "Zq7vTx91Kp"),
    ],
)
def test_a_secret_that_a_log_names_goes_from_all_of_it(line, secret):
    assert clean_log(f"refused {secret}\n{line.format(secret)}").startswith("refused [redacted]\n")


@pytest.mark.parametrize(
    "line",
    [
        "    connect(password=db_password, token=args.token2, secret=load(1))",
        "    self.conf.password = read_secret",
        "Bad password: expired; Missing secret: warehouse-db; second pass: orders; {'password': '${DB}'}",
        'export HADOOP_TOKEN_FILE_LOCATION="/a/container_1_2_01_000001/container_tokens"',
        "Invalid token: expired; token: Kind: HDFS_DELEGATION_TOKEN; renew token: 1700000000000",
        "exec java -Dspark.a.password=x Main --app-id application_1700000000000_0007",
    ],
)
def test_code_and_ids_beside_such_a_name_are_no_secrets_elsewhere(line):
    assert secrets_in_lines([line]) == set()
