from hypothesis import given
from hypothesis import strategies as st

from orchestrator.diagrams.labels import SIZE, fitted, wrapped
from processes.engine.layout import Bounds


@given(st.text("aW i漢\n_", max_size=80), st.integers(20, 200))
def test_wrapping_keeps_every_character_within_the_width(text, width):
    label = wrapped(text, width, max_lines=80)
    assert "".join("".join(label.lines).split()) == "".join(text.split())
    assert label.width <= width + 0.001


def test_a_long_id_breaks_between_its_words():
    assert wrapped("waitForDeliveryNote", 90).lines == ["waitForDelivery", "Note"]


def test_type_shrinks_before_text_is_cut():
    label = fitted("Check the papers of the driver", Bounds(0, 0, 80, 30))
    assert label.size < SIZE
    assert " ".join(label.lines) == "Check the papers of the driver"


def test_text_that_cannot_fit_ends_in_an_ellipsis():
    label = fitted("word " * 100_000, Bounds(0, 0, 70, 30))
    assert label.height <= 30
    assert label.lines[-1].endswith("…")
