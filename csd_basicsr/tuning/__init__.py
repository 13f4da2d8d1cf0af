"""What makes the plain networks fast: other kernels, mixed precision and the allocator."""
