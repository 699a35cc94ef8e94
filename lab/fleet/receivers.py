"""Slack, Teams and PagerDuty, as far as their documentation says what they take and what they answer."""

import http.server
import json
import re
import threading
import time
from datetime import datetime
from typing import Any

from demo.netns.hosts import Host

ADDRESS = ("127.0.0.1", 9200)
ROUTING_KEY = "0123456789abcdef0123456789abcdef"
PATHS = {"slack": "/services/T0/B0/s3cret", "teams": "/workflows/1/triggers/manual/paths/invoke",
         "pagerduty": "/v2/enqueue"}


def url_of(service: str) -> str:
    return f"http://{ADDRESS[0]}:{ADDRESS[1]}{PATHS.get(service, service)}"


def _slack(message: Any) -> tuple[int, str]:
    if not isinstance(message, dict):
        return 400, "invalid_payload"
    return (200, "ok") if message.get("text") or "blocks" in message else (400, "no_text")


def _teams(message: Any) -> tuple[int, str]:
    if len(json.dumps(message)) > 28_000:
        return 413, ""
    attachments = message.get("attachments") if isinstance(message, dict) and message.get("type") == "message" else []
    is_card = attachments and all(each["contentType"] == "application/vnd.microsoft.card.adaptive"
                                  and each["content"]["type"] == "AdaptiveCard" and each["content"]["version"]
                                  and each["content"]["body"] for each in attachments)
    return (202, "") if is_card else (400, "TriggerInputSchemaMismatch")


def _pagerduty(event: Any) -> tuple[int, str]:
    event = event if isinstance(event, dict) else {}
    payload, action = event.get("payload", {}), event.get("event_action")
    if "timestamp" in payload:
        datetime.fromisoformat(payload["timestamp"])
    is_valid = event.get("routing_key") == ROUTING_KEY and len(event.get("dedup_key", "")) <= 255 and (
        action in ("acknowledge", "resolve") and event.get("dedup_key")
        or action == "trigger" and 0 < len(payload.get("summary", "")) <= 1024 and payload.get("source")
        and payload.get("severity") in ("critical", "error", "warning", "info"))
    return (202, '{"status":"success"}') if is_valid else (400, '{"status":"invalid event"}')


def slack_markup(text: str) -> list[str]:
    """What Slack would take for a link or a mention."""
    return re.findall(r"<[^>]*>", text)


class Receivers:
    """`taken` has what each service accepted. A path in `answers` gets that status, body and headers instead."""

    def __init__(self, host: Host) -> None:
        self.taken: dict[str, list[Any]] = {service: [] for service in PATHS}
        self.answers: dict[str, tuple[int, str, dict[str, str]]] = {}
        self.posted_at: dict[str, list[float]] = {}
        receivers = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.answer(405, "", {})

            def do_POST(self) -> None:
                self.answer(*receivers.take(self.path, self.rfile.read(int(self.headers["Content-Length"]))))

            def answer(self, status: int, text: str, headers: dict[str, str]) -> None:
                self.send_response(status)
                for name, value in {"Content-Length": str(len(text)), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(text.encode())

        with host.inside():
            self.server = http.server.ThreadingHTTPServer(ADDRESS, Handler)
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def take(self, path: str, body: bytes) -> tuple[int, str, dict[str, str]]:
        self.posted_at.setdefault(path, []).append(time.monotonic())
        service = next((name for name, own in PATHS.items() if own == path), None)
        if path in self.answers or service is None:
            return self.answers.get(path, (404, "no_service", {}))
        message = json.loads(body or "null")
        status, text = {"slack": _slack, "teams": _teams, "pagerduty": _pagerduty}[service](message)
        if status < 300:
            self.taken[service].append(message)
        return status, text, {}

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()
