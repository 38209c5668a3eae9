host: grace-02
benchmark: stream
