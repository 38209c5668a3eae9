host: grace-06
benchmark: web
