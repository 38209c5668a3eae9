"""All knowledge about chips: the formula language, units, and the YAML that uses them."""
