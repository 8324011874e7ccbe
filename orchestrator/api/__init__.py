"""The HTTP API: thin views over the use cases. `urls` lists the routes, `endpoints` shows how to add one."""
