from random import Random

from processes.engine.checks.dominators import dominators
from processes.engine.checks.routes import explore


def reached_without(ways, closed):
    return set(explore([0], lambda place: [] if place == closed else ways[place])) - {closed}


def test_a_places_dominator_is_the_nearest_without_which_it_cannot_be_reached():
    random = Random(1)
    for _ in range(300):
        size = random.randint(1, 14)
        ways = [random.choices(range(size), k=random.randint(1, 3)) for _ in range(size)]
        reached = reached_without(ways, None)
        cut_off = {place: reached - reached_without(ways, place) - {place} for place in reached}
        nearest = {
            place: min((len(lost), each) for each, lost in cut_off.items() if place in lost)[1]
            for place in reached - {0}
        }
        assert dominators(0, ways.__getitem__) == {0: 0, **nearest}
