"""What a launch decides of fetching, pushing and signing through the keeper, which `keeper.git_broker` then does."""
