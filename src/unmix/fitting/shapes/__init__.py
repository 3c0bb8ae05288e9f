"""Choose the shape of the groups, and count groups where BIC would count components."""
