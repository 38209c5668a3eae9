host: grace-05
benchmark: web
