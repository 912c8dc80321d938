"""The ResourceManager's REST API."""

import http.client
import json
import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

from pymr.errors import ClusterError, UsageError
from pymr.storage import hadoop_conf

#: For how many seconds to wait for a ResourceManager that was answering and has stopped.
FAILOVER_WAIT = "pymr.yarn.failover.seconds"
REQUEST_SECONDS = 10


class Application(NamedTuple):
    id: str
    state: str
    succeeded: bool
    diagnostics: str

    @property
    def has_ended(self) -> bool:
        return self.state in ("FINISHED", "FAILED", "KILLED")


def _application(report: Mapping[str, Any]) -> Application:
    succeeded = report["finalStatus"] == "SUCCEEDED"
    return Application(report["id"], report["state"], succeeded, report.get("diagnostics") or "")


def web_addresses(properties: Mapping[str, str]) -> list[str]:
    """The URL of each ResourceManager."""
    secure = properties.get("yarn.http.policy") == "HTTPS_ONLY"
    scheme, key, port = ("https", "https.address", 8090) if secure else ("http", "address", 8088)
    ids = hadoop_conf.names(properties, "yarn.resourcemanager.ha.rm-ids")
    urls = []
    for suffix in [f".{each}" for each in ids] or [""]:
        web, host, rpc = (
            properties.get(f"yarn.resourcemanager.{name}{suffix}", "")
            for name in (f"webapp.{key}", "hostname", "address")
        )
        host = host or rpc.rpartition(":")[0] or rpc
        if not (web or host):
            raise UsageError(
                "no ResourceManager is configured. Set HADOOP_CONF_DIR, Yarn(conf_dir=...) "
                f"or the property yarn.resourcemanager.hostname{suffix}"
            )
        urls.append(f"{scheme}://{web or f'{host}:{port}'}")
    return urls


class ResourceManager:
    def __init__(self, properties: Mapping[str, str]) -> None:
        self._urls = web_addresses(properties)
        self._failover_wait = hadoop_conf.number(properties, FAILOVER_WAIT, 120.0)
        self._has_answered = False

    def tracking_url(self, application: str) -> str:
        return f"{self._urls[0]}/proxy/{application}/"

    def check(self) -> None:
        self._request("GET", "metrics")

    def new_application(self) -> str:
        return str(self._request("POST", "apps/new-application")["application-id"])

    def submit(self, description: Mapping[str, Any]) -> None:
        self._request("POST", "apps", description)

    def application(self, application: str) -> Application:
        return _application(self._request("GET", f"apps/{application}")["app"])

    def tagged(self, tag: str) -> list[Application]:
        found = (self._request("GET", "apps", applicationTags=tag)["apps"] or {}).get("app", [])
        # Hadoop 3.5 writes a list of one as its element.
        return [_application(each) for each in (found if isinstance(found, list) else [found])]

    def kill(self, application: str, reason: str) -> None:
        order = {"state": "KILLED", "diagnostics": reason}
        self._request("PUT", f"apps/{application}/state", order)

    def _request(self, method: str, path: str, body: object = None, **query: str) -> Any:
        """Ask whichever ResourceManager is active."""
        target = f"/ws/v1/cluster/{path}?" + urlencode(
            {**query, "user.name": hadoop_conf.user_name()}
        )
        deadline = time.monotonic() + self._failover_wait * self._has_answered
        while True:
            failures = []
            for url in list(self._urls):
                try:
                    answer = _exchange(method, url + target, body)
                except (OSError, http.client.HTTPException) as error:
                    failures.append(f"{url} ({getattr(error, 'reason', error)})")
                else:
                    self._urls.sort(key=lambda each: each != url)
                    self._has_answered = True
                    return answer
            if time.monotonic() >= deadline:
                raise ClusterError(f"cannot reach a ResourceManager at {', '.join(failures)}")
            time.sleep(1)


def _exchange(method: str, url: str, body: object) -> Any:
    """The answer. An `OSError` means that this server is down or a standby."""
    headers = {"Accept": "application/json", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, headers, method=method)
    try:
        with urllib.request.urlopen(request, timeout=REQUEST_SECONDS) as response:
            answer = response.read()
    except urllib.error.HTTPError as error:
        if error.code in (307, 502, 503, 504):
            raise
        with error:
            text = error.read().decode(errors="replace")
        if "Negotiate" in error.headers.get("WWW-Authenticate", ""):
            text = "it asks for Kerberos (SPNEGO), which pymr does not speak"
        raise ClusterError(f"{request.host} answered {error.code}: {text[:1000]}") from None
    try:
        return json.loads(answer) if answer else None
    except ValueError:
        raise ConnectionError("its answer is not a ResourceManager's") from None
