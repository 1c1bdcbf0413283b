"""An object-based checkpoint is restored through a graph that names its variables, so that must follow a renaming."""

from collections import defaultdict
from typing import Any

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
ATTRIBUTES = "/.ATTRIBUTES/"


def with_new_keys(serialised: bytes, renamed: dict[str, str]) -> bytes:
    from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

    graph = TrackableObjectGraph.FromString(serialised)
    for node in graph.nodes:
        for attribute in list(node.attributes):
            if attribute.checkpoint_key in renamed:
                attribute.checkpoint_key = renamed[attribute.checkpoint_key]
            else:
                node.attributes.remove(attribute)
    _rename_attributes(graph, renamed)
    return bytes(graph.SerializeToString())


def _rename_attributes(graph: Any, renamed: dict[str, str]) -> None:
    """Where a step of the path is renamed for every variable below it, the Python attribute is meant."""
    children = [{child.local_name: child.node_id for child in node.children} for node in graph.nodes]
    wishes: dict[tuple[int, str], set[str]] = defaultdict(set)
    for pair in renamed.items():
        old, new = (key.partition(ATTRIBUTES)[0].split("/") for key in pair)
        node = 0
        for before, after in zip(old, new if len(new) == len(old) else old, strict=True):
            if before not in children[node]:
                break
            wishes[node, before].add(after)
            node = children[node][before]
    for number, node in enumerate(graph.nodes):
        wished = (wishes.get((number, name), ()) for name in children[number])
        names = [min(new) if len(new) == 1 else old for old, new in zip(children[number], wished, strict=True)]
        if len(set(names)) == len(node.children):
            for child, name in zip(node.children, names, strict=True):
                child.local_name = name
