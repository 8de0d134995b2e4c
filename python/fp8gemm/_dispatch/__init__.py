"""Plans a call once for each layout of its arguments, and replays that plan."""
