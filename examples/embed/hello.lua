-- Calls into the program that embeds it. Needs no server.
local app = require "app"

function on_start()
  app.quit("hello", 42)
end
