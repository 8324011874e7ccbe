import json
import logging

import pytest
from django.contrib.auth.models import Group
from django.db import IntegrityError

from orchestrator import logs

logger = logging.getLogger(__name__)


@pytest.fixture
def lines(caplog):
    caplog.handler.setFormatter(logs.JsonFormatter())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_a_line_is_json_with_plain_extras_only(lines):
    logger.warning("Two\nlines", extra={"attempt": 3, "data": {"iban": "DE02"}})
    [line] = lines()
    assert line.pop("time").endswith("+00:00")
    assert line == {"level": "WARNING", "logger": __name__, "message": "Two\nlines", "attempt": 3}


def test_a_refused_call_is_logged_with_its_correlation_id_and_without_its_query(client, lines):
    client.get("/api/nowhere?data.iban=DE02", headers={"X-Correlation-ID": "trace-1"})
    [line] = lines()
    assert line["correlation_id"] == "trace-1"
    assert "DE02" not in str(line)


@pytest.mark.parametrize("formatter", [logs.JsonFormatter, logs.PlainFormatter])
def test_a_traceback_says_where_and_what_but_quotes_no_value(db, caplog, formatter):
    caplog.handler.setFormatter(formatter())
    name = "DE02"
    try:
        try:
            Group.objects.bulk_create([Group(name=name), Group(name=name)])
        except IntegrityError:
            int(name)
    except ValueError:
        logger.exception("It failed")
    assert all(part in caplog.text for part in ("IntegrityError", "ValueError", "test_logs.py"))
    assert name not in caplog.text
