"""Schema inference: one function per rule, whose docstring states the evidence that it uses.

A rule returns a `Decision` with its reason, or raises `AmbiguousInputError` if the evidence is ambiguous. Rules have
no side effects. `SchemaBuilder.resolve_setting` calls one only if no setting or previous schema applies.
"""
