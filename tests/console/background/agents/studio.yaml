description: Makes videos.
instructions: Help with videos.
tools: [studio.*, shop.send_gift, schedules.*, ask_user]
on_busy: steer
triggers:
  - name: new-script
    secret_env: SCRIPTS_SECRET
    user: author
    message: A <b>new</b> script has arrived.
