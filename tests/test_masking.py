"""The secrets of HTTP headers, connectors and vendors' tokens. tests/triage follows others to each output."""

import pytest

from sparksleuth.masking import cleaned, is_secret_setting, mask_text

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
        "PARTITION_KEY=day DUPLICATED_MAP_KEY: 1 exit code=137 https://h/a?key=day&code=404",
        "task-result-getter-0 hf_transformers sequenceNumber=3, masterKeyId=812",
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
