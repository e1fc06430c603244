"""Speed as ratios in one run, through the installed commands. Each suite is a module that offers `rows(bench)`."""
