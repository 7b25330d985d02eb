-- Calls into the program that embeds it. Needs no server.
local app = require "app"
local caucus = require "caucus"

function on_start()
  caucus.log.info(("%s runs on %d cores"):format(caucus.id, app.cores()))
  app.quit()
end
