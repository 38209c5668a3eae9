host: grace-07
benchmark: web
