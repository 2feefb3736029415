-- Arguments: the number of keys, a body in which KEY stands for the key ("" for a GET), the first key, and
-- whether each request has a connection of its own.
local head, tail, keys, turn, made = nil, nil, 0, 0, {}

function init(args)
  keys = tonumber(args[1])
  local mark = "key-XXXXXXXX"
  local whole = args[2] == "" and wrk.format("GET", nil, { ["X-Key"] = mark, Connection = args[4] == "true" and "close" or nil })
    or wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, (args[2]:gsub("KEY", mark)))
  head, tail = whole:match("^(.*)XXXXXXXX(.*)$")
  turn = tonumber(args[3])
end

function request()
  turn = (turn + 1) % keys
  local text = made[turn] or head .. string.format("%08d", turn) .. tail
  if keys <= 10000 then made[turn] = text end
  return text
end

function done(summary)
  local e = summary.errors
  print(string.format("\nresult %d %d %d", summary.requests, e.status, e.connect + e.read + e.write + e.timeout))
end
