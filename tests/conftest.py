import signal
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import HealthCheck, settings

from sparksleuth.cli import main
from sparksleuth.sources import proxies

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A background job, or one under nohup, ignores these, and so would the processes that tests send them to.
# A handler that does nothing is not inherited.
for number in signal.Signals:
    if number.name in ("SIGINT", "SIGHUP") and signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path_factory):
    """No test reads the developer's data or credentials, or asks a metadata service."""
    monkeypatch.setenv("SPARKSLEUTH_DATA_DIR", str(tmp_path_factory.mktemp("data")))
    monkeypatch.setenv("SPARKSLEUTH_TRACEBACK", "1")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path_factory.getbasetemp() / "no-kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    nowhere = tmp_path_factory.getbasetemp() / "nothing here"
    for name in ("HADOOP_CONF_DIR", "SPARK_CONF_DIR", "KRB5CCNAME"):
        monkeypatch.setenv(name, str(nowhere))
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(proxies, "are_used", True)  # a server turns them off for its whole process


class Outcome(SimpleNamespace):
    @property
    def json(self):
        return msgspec.json.decode(self.out)


@pytest.fixture
def cli(capfd):
    """Run the command line in this process: `cli("show", log)` has status, out, err and json."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return Outcome(status=status, out=out, err=err)

    return run
