"""A made-up match day whose truth is known. `feed.simulate` is the way in."""
