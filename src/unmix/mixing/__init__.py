"""How any family's components are mixed: constant weights, a gate, and a uniform background."""
