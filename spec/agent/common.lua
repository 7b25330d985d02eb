-- Scripts and steps that the agent's specs share.
local assert = require "luassert"
local support = require "spec.support"

local common = {}

-- Votes for itself, and prints a line at each step.
common.VOTER = [[
local voting, caucus = require "voting", require "caucus"
function choose(info)
  print("choose " .. info.social_task_id)
  return voting.subject_id
end
function on_vote(task_id, outcome)
  print(("vote %s %s: %s"):format(task_id, outcome.status, outcome.message))
end
function on_result(task_id, report, attempt)
  local verdict = voting.won(report) and "won" or "lost"
  print(("result %s %s, attempt %d"):format(task_id, verdict, attempt))
end
]]

-- VOTER, with some of its handlers replaced or added.
function common.voter_with(source)
  return common.VOTER .. source
end

-- Holds an election with one peer, to the end. Since the bus keeps order, the agent has by then
-- also dealt with every earlier message, so a spec can say what did not happen.
function common.hold_election(service, agent)
  local task = service:open_election { peers = { agent.id } }
  agent:wait_for_output("result " .. task.id .. " won")
  return task
end

-- Opens an election that a silent second voter keeps from completing.
function common.open_unfinished(service, agent, more)
  return service:open_election(support.merge({ peers = { agent.id, "silent" } }, more))
end

-- Every attempt to vote was the same request.
function common.assert_one_ballot(task)
  assert(#task.attempts > 0, "no attempt to vote in " .. task.id)
  for _, attempt in ipairs(task.attempts) do
    assert.are.same(task.attempts[1], attempt)
  end
end

-- Runs SQL on the agent's journal, and returns the rows as text.
function common.sql(agent, statement)
  local journal = agent.folder:path "state/journal.db"
  return support.output_of { "sqlite3", "-cmd", ".timeout 10000", journal, statement }
end

-- Starts an agent whose on_start runs `body`, with `voting` and `caucus` at hand.
function common.start_running(service, body, options)
  local source = [[local voting, caucus = require "voting", require "caucus"
    local function body() ]] .. body .. [[

    end
    function on_start() print("end of body:", pcall(body)) end]]
  return service:start_agent(source, support.merge({ ready = false }, options))
end

-- Waits for that body to end, and returns the lines that it printed.
function common.printed_by(agent)
  assert.are.equal("end of body:\ttrue", agent:wait_for_output "end of body:")
  local lines = agent:output()
  table.remove(lines)
  return lines
end

function common.printed(service, body, options)
  return common.printed_by(common.start_running(service, body, options))
end

return common
