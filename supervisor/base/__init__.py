"""What a warm launch and an idle keeper share with everything else. It imports built-in modules only."""
