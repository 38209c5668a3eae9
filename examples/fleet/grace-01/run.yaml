host: grace-01
benchmark: stream
