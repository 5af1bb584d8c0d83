"""Selection methods. The dataclass fields of a selector are the declaration of its parameters.

Rankers and eliminations order the attributes, and choose the subset size by `search.backward` and
`search.stopping`. Subset selectors score whole subsets, which `search.subsets` proposes.
"""
