"""Installed as the board's main.py. From its first line on, Ctrl-C is just another byte."""

while True:
    try:
        import micropython

        micropython.kbd_intr(-1)
        from limphome_fw.start import start

        start()
        break
    except KeyboardInterrupt:  # one that arrived before the line above
        pass
