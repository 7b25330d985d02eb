-- Takes part in one election, then ends the program. Needs VOTING_URL and VOTING_REDIS_URL.
local app = require "app"
local voting = require "voting"

---@param info voting.Info
---@return string option_id
function choose(info)
  return app.cores() > 1 and voting.subject_id or voting.options(info)[1]
end

function on_result()
  app.quit()
end
