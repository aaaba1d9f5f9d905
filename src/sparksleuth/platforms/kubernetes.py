"""The pods and events of one job. Nothing but `list` on those two is ever asked."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from sparksleuth.platforms.unavailable import Unavailable, optional_library

Resource = dict[str, Any]

PAGE_SIZE = 250
MAX_PAGES = 200
TIMEOUT_S = 8


class Denied(Unavailable):
    """RBAC refuses one kind of resource; another may be allowed."""


class Kubernetes:
    def __init__(self, configuration: Any) -> None:
        from kubernetes.client import ApiClient

        configuration.retries = 1
        self._configuration = configuration
        # The library's typed API takes 90 MB and over a second to import, for what are two GETs.
        self._pool = ApiClient(configuration).rest_client.pool_manager

    def pods(self, namespace: str, label: str, value: str) -> list[Resource]:
        return [_without_spec(pod) for pod in self._list(namespace, "pods", labelSelector=f"{label}={value}")]

    def events(self, namespace: str, is_wanted: Callable[[str], bool]) -> list[Resource]:
        """Chosen by the name of the object, which an event keeps after its pod is deleted."""
        return [
            {key: value for key, value in event.items() if key != "metadata"}
            | {"kind": "Event", "metadata": _identity(event)}
            for event in self._list(namespace, "events")
            if is_wanted(event.get("involvedObject", {}).get("name", ""))
        ]

    def _list(self, namespace: str, kind: str, **query: str) -> Iterator[Resource]:
        for _ in range(MAX_PAGES):
            page = self._get(namespace, kind, {"limit": str(PAGE_SIZE), **query})
            yield from page.get("items") or ()
            query["continue"] = page.get("metadata", {}).get("continue")
            if not query["continue"]:
                return
        reason = f"The namespace {namespace} has more than {MAX_PAGES * PAGE_SIZE:,} {kind}."
        raise Unavailable(reason, f"Look at the job's {kind} with kubectl.")

    def _get(self, namespace: str, kind: str, query: dict[str, str]) -> Resource:
        from urllib3.exceptions import HTTPError

        url = f"{self._configuration.host.rstrip('/')}/api/v1/namespaces/{namespace}/{kind}"
        headers = {auth["key"]: auth["value"] for auth in self._configuration.auth_settings().values()}
        try:
            reply = self._pool.request(
                "GET", url, fields=query, headers=headers, timeout=TIMEOUT_S, redirect=False
            )
            if reply.status == 200:
                return msgspec.json.decode(reply.data, type=Resource)
        except (HTTPError, OSError, msgspec.DecodeError) as error:
            reason = f"The Kubernetes API did not answer ({type(getattr(error, 'reason', error)).__name__})."
            raise Unavailable(reason, "Run where the cluster's endpoint can be reached.") from error
        if reply.status == 403:
            reason = f"Kubernetes RBAC denies listing {kind} in the namespace {namespace}."
            raise Denied(reason, f"Bind a Role that may list pods and events in {namespace}.")
        if reply.status == 401:
            needed = "Renew the kubeconfig's credentials, or give the AWS role an EKS access entry."
            raise Unavailable("Kubernetes refused the credentials.", needed)
        raise Unavailable(f"Kubernetes answered {reply.status} to listing {kind}.", "Try again.")


def connect(cluster: str, region: str, account_id: str, ask_eks: Callable[[], Resource]) -> Kubernetes:
    """By a kubeconfig context for this very cluster, never just the current one; else by `ask_eks`."""
    with optional_library("kubernetes"):
        from kubernetes import client, config

    configuration = client.Configuration()
    paths = os.environ.get("KUBECONFIG") or str(Path("~/.kube/config"))
    try:
        has_file = any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep))
        contexts = config.list_kube_config_contexts(paths)[0] if has_file else []
        if context := _context_for(contexts, cluster, region, account_id):
            config.load_kube_config(paths, context, configuration, persist_config=False)
            # When a credential plugin fails, the loader only logs it, and we would call as nobody.
            if configuration.auth_settings() or configuration.cert_file or configuration.host[:5] == "http:":
                return Kubernetes(configuration)
            lack = f"The Kubernetes config's context {context} gave no credentials"
        else:
            lack = f"No Kubernetes config has a context for the cluster {cluster}"
    except Exception as error:  # the loader checks little, so a malformed file can raise anything
        lack = f"The Kubernetes config cannot be used ({type(error).__name__})"  # its text may quote a token
    try:
        configuration = client.Configuration()
        config.load_kube_config_from_dict(ask_eks(), client_configuration=configuration, persist_config=False)
    except Unavailable as gap:
        needed = f"Run `aws eks update-kubeconfig --name {cluster} --region {region}`, or set KUBECONFIG."
        raise Unavailable(f"{lack}, and EKS could not stand in: {gap.reason}", needed) from gap
    return Kubernetes(configuration)


def _context_for(contexts: list[Resource], cluster: str, region: str, account_id: str) -> str | None:
    """The AWS CLI names a cluster by its ARN and eksctl by a host name; people use its own name."""
    qualified = (f":eks:{region}:{account_id}:cluster/{cluster}", f"@{cluster}.{region}.eksctl.io")
    names = {each["name"]: (each["name"], each["context"].get("cluster", "")) for each in contexts}
    exact = [
        context for context, known in names.items() if any(f"@{name}".endswith(qualified) for name in known)
    ]
    plain = [
        context
        for context, known in names.items()
        if cluster in known and not known[1].startswith("arn:") and not known[1].endswith(".eksctl.io")
    ]
    return next(iter(exact + plain), None)


def _identity(resource: Resource) -> Resource:
    kept = ("name", "namespace", "labels", "creationTimestamp", "deletionTimestamp")
    return {key: value for key, value in resource.get("metadata", {}).items() if key in kept}


def _without_spec(pod: Resource) -> Resource:
    """A pod's spec and annotations hold its environment, and so its secrets."""
    containers = [
        {key: container[key] for key in ("name", "image", "resources") if key in container}
        for container in pod.get("spec", {}).get("containers", ())
    ]
    return {
        "kind": "Pod",
        "metadata": _identity(pod),
        "spec": {"containers": containers, "nodeName": pod.get("spec", {}).get("nodeName")},
        "status": pod.get("status", {}),
    }
