"""Workers. Their calls to the daemon are made on threads, so no body can hold up a heartbeat."""
