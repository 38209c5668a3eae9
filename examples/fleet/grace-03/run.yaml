host: grace-03
benchmark: stream
