"""The last steps for an automaton with counters: exact limits, or states in place of counts."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from onnxbake.grammar.dfa import Dfa
from onnxbake.grammar.nfa import UNCOUNTED, Rule
from onnxbake.grammar.size import MAX_STATES

_MAX_TARGETS = 2**20
"""This bounds the time of `unrolled`. If that gives up, the grammar keeps its counters."""


def with_room_to_finish(dfa: Dfa) -> Dfa:
    """Lowers the limit of each state by the steps that it takes to leave its counter from there.

    Otherwise a text could use up its length in the middle of a character, or of a pattern.
    """
    rules, edges, accepting = list(dfa.rules), list(dfa.edges), list(dfa.accepting)
    sources, pending = defaultdict(list), []
    for state, rule in enumerate(rules):
        if rule.limit:
            targets = {edge.target for edge in edges[state]}
            inside = [to for to in targets if rules[to].limit and rules[to].unit == rule.unit]
            for target in inside:
                sources[target].append(state)
            if accepting[state] or len(inside) < len(targets):
                pending.append((0, state))
    distances: dict[int, int] = {}
    while pending:
        distance, state = heapq.heappop(pending)
        if state not in distances:
            distances[state] = distance
            for source in sources[state]:
                heapq.heappush(pending, (distance + rules[state].step, source))
    for state, distance in distances.items():
        rules[state] = rules[state]._replace(limit=rules[state].limit - distance)
        if rules[state].limit <= 0:
            rules[state], edges[state], accepting[state] = UNCOUNTED, [], False
    return Dfa(edges, accepting, rules).without_dead_ends()


def count_after(count: int, rule: Rule) -> int | None:
    """Returns the count on entering a state with this rule, or None if that is over its limit."""
    unit, step, limit = rule
    if not limit:
        return count % unit
    count += step * unit
    return count if count < limit * unit else None


def unrolled(
    targets: Sequence[Sequence[int]], rules: Sequence[Rule]
) -> tuple[list[int], list[int]] | None:
    """Makes a state of each state and count that can occur together, or None if they are too many.

    `targets` has the states that follow each state. State 0 is dead, and 1 is the start.

    Returns the old state of each new one, and all their `targets` end to end, as new states.
    """
    if max(rule.size for rule in rules) > MAX_STATES:
        return None
    pairs = [(0, 0), (1, 0)]
    numbers = {pair: number for number, pair in enumerate(pairs)}
    new_targets = []
    for state, count in pairs:  # The list grows as new pairs are found.
        for target in targets[state]:
            following = count_after(count, rules[target])
            pair = (0, 0) if following is None else (target, following)
            new_targets.append(number := numbers.setdefault(pair, len(pairs)))
            if number == len(pairs):
                pairs.append(pair)
        if len(pairs) > MAX_STATES or len(new_targets) > _MAX_TARGETS:
            return None
    return [state for state, _ in pairs], new_targets
