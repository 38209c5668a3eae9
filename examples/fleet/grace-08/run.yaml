host: grace-08
benchmark: web
