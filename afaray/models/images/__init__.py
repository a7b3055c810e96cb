"""Networks that read patches of photographs."""
