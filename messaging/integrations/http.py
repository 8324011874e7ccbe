"""HTTP integrations."""

from datetime import UTC, datetime
from http.client import HTTPException, IncompleteRead
from urllib.parse import quote, urlsplit

from django.core.exceptions import ValidationError
from standardwebhooks import Webhook

from messaging import codec
from messaging.integrations import answers, secrets, templates
from messaging.integrations.answers import MAX_ANSWER_BYTES, Answer, Predicate
from messaging.integrations.connections import Connection, LinkLocal, NotConnected, Origin, Pool
from messaging.integrations.interface import Call, Connector, Outcome, Undeliverable, Unknown, Unreachable
from messaging.models import Integration

_USUAL_HEADERS = {"content-type": "application/json", "user-agent": "Waypost"}


class HttpConnector(Connector):
    def __init__(self, integration: Integration, refused_when: Predicate | None, pool: Pool) -> None:
        """Raises `ValidationError` if a secret is missing."""
        self._integration, self._refused_when, self._pool = integration, refused_when, pool
        url = urlsplit(integration.url)
        tls = url.scheme == "https"
        self._origin = Origin(url.hostname or "", url.port or (443 if tls else 80), tls)

        given = templates.read_headers(integration.headers)
        used = {name: secrets.read(name) for name in secrets.REFERENCE.findall(integration.headers)}
        self._headers = _USUAL_HEADERS | {
            name: secrets.REFERENCE.sub(lambda reference: used[reference[1]], value)
            for name, value in given.items()
        }
        key = secrets.signing_key(integration.name)
        self._signer = _signer(key)
        self._redact = secrets.Redactor([*used.values(), key.removeprefix("whsec_")])

    def send(self, call: Call) -> Outcome:
        try:
            target = templates.fill_target(self._integration.url, call.body)
            with self._pool.connection(self._origin, call.deadline) as connection:
                self._request(connection, target, call)
                answer = self._read(connection)
        except ValidationError as error:
            return Undeliverable(error.messages[0])
        except LinkLocal as error:
            return Undeliverable(str(error))
        except NotConnected as error:
            return Unreachable(str(error))
        except TimeoutError:
            return Unknown(f"The call was sent, but not fully answered within {self._integration.timeout}.")
        except (OSError, HTTPException) as error:
            # Only the name: some of these errors quote what the receiver sent.
            return Unknown(f"The call was sent, but the connection failed ({type(error).__name__}).")
        return answers.classify(answer, self._refused_when)

    def _request(self, connection: Connection, target: str, call: Call) -> None:
        method, key, now = self._integration.method, str(call.id), datetime.now(UTC)
        body = b"" if method == "GET" else codec.canonical(call.body)
        headers = self._headers | {
            "Idempotency-Key": key,
            "X-Correlation-Id": quote(call.correlation_id, safe=":/@=+"),
            "webhook-id": key,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(key, now, body),
        }
        connection.request(method, target, body or None, headers)

    def _read(self, connection: Connection) -> Answer:
        with connection.getresponse() as response:
            content = response.read(MAX_ANSWER_BYTES + 1)
        retry_after = answers.read_retry_after(response.headers.get("Retry-After", "").strip())
        if len(content) > MAX_ANSWER_BYTES:
            connection.close()
            return Answer(response.status, None, retry_after, too_large=True)
        if response.length:
            raise IncompleteRead(b"")
        body = answers.read_body(content, response.headers.get_content_charset())
        return Answer(response.status, self._redact(body), retry_after)


def _signer(key: str) -> Webhook:
    try:
        return Webhook(key)
    except Exception:
        raise ValidationError(
            f"The signing key in {secrets.PREFIX}SIGNING… is not whsec_ and base64."
        ) from None
