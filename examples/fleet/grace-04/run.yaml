host: grace-04
benchmark: stream
