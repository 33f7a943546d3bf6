-- Every operation on one owner's tasks. ARGV is the operation and its arguments, and
-- the reply is a status and the results. Only get and swap do without the indexes.
local record, byExpiry, byID = KEYS[1], KEYS[2], KEYS[3]
local VERSION = '1'

-- prune takes expired tasks out of the indexes, and returns the time in ms.
local function prune()
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', byExpiry, '-inf', now)) do
    redis.call('ZREM', byExpiry, id)
    redis.call('ZREM', byID, id)
  end
  return now
end

local found = redis.call('HMGET', record, 'v', 'serial', 'write')
local version, serial, lastWrite = found[1], found[2], found[3]
if version and version ~= VERSION then return { 'version', version } end

local ops = {}

-- Each write has a token, so that a client's repetition of it is not a conflict.
function ops.create(write, data, id, lifetime, limit)
  if version then return { write == lastWrite and 'ok' or 'conflict' } end
  local expires = prune() + lifetime
  if redis.call('ZCARD', byExpiry) >= tonumber(limit) then return { 'full' } end
  redis.call('HSET', record, 'v', VERSION, 'serial', 1, 'write', write, 'data', data)
  redis.call('PEXPIREAT', record, expires)
  redis.call('ZADD', byExpiry, expires, id)
  redis.call('ZADD', byID, 0, id)
  local latest = redis.call('ZRANGE', byExpiry, -1, -1, 'WITHSCORES')[2]
  redis.call('PEXPIREAT', byExpiry, latest)
  redis.call('PEXPIREAT', byID, latest)
  return { 'ok' }
end

function ops.get()
  if not version then return { 'missing' } end
  return { 'ok', tonumber(serial), redis.call('HGET', record, 'data') }
end

function ops.swap(write, data, expected)
  if not version then return { 'missing' } end
  if serial ~= expected then return { write == lastWrite and 'ok' or 'conflict' } end
  redis.call('HSET', record, 'serial', serial + 1, 'write', write, 'data', data)
  return { 'ok' }
end

function ops.list(after, limit)
  prune()
  return { 'ok', redis.call('ZRANGEBYLEX', byID, '(' .. after, '+', 'LIMIT', 0, limit) }
end

return ops[ARGV[1]](unpack(ARGV, 2))
