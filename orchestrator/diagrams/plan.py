"""Where everything goes in one picture."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.diagrams.geometry import around, hull, moved
from orchestrator.diagrams.labels import Label
from processes.engine.layout import Bounds, Point


@dataclass
class Plan:
    """By id. What has no shape or route is not drawn. `labels` are those outside their shapes."""

    shapes: dict[str, Bounds] = field(default_factory=dict)
    routes: dict[str, Sequence[Point]] = field(default_factory=dict)
    labels: dict[str, Label] = field(default_factory=dict)
    collapsed: frozenset[str] = frozenset()

    def extent(self) -> Bounds:
        corners = (around(point) for route in self.routes.values() for point in route)
        return hull([*self.shapes.values(), *corners, *(label.box for label in self.labels.values())])

    def paste(self, other: "Plan", x: float, y: float) -> None:
        """Adds another plan, with its origin at that point."""
        self.shapes |= {id: moved(box, (x, y)) for id, box in other.shapes.items()}
        self.routes |= {id: [(a + x, b + y) for a, b in route] for id, route in other.routes.items()}
        self.labels |= {id: label.at(label.x + x, label.y + y) for id, label in other.labels.items()}
