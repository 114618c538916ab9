function love.conf(settings)
  settings.identity = "delvegen-mine"
  settings.modules.audio = false
end
