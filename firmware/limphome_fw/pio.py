"""PIO programs. MicroPython's assembler supplies the instruction names when it runs them."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    in_: Any = None
    jmp = label = mov = nop = out = pull = push = set = in_
    isr = noblock = not_x = null = osr = pins = x = x_dec = x_not_y = y = y_dec = in_

DSHOT_CYCLES_PER_BIT = 8
PROBE_CYCLES_PER_SAMPLE = 16


def _dshot() -> None:
    """Send the top 16 bits of a word: high for six cycles of eight for a one, three for a zero."""
    pull().side(0)
    set(y, 15).side(0)
    label("bit")
    out(x, 1).side(0)
    jmp(not_x, "zero").side(1)[2]
    jmp("next").side(1)[2]
    label("zero")
    nop().side(0)[2]
    label("next")
    jmp(y_dec, "bit").side(0)
    for _ in range(8):  # eight bits of silence part one frame from the next
        nop().side(0)[7]


def _probe() -> None:
    """Whenever 16 pins differ from y, push them above a 16-bit time that counts down in osr."""
    mov(isr, null)
    in_(pins, 16)
    mov(x, isr)
    jmp(x_not_y, "changed")
    jmp("count")[2]
    label("changed")
    mov(y, x)
    in_(osr, 16)
    push(noblock)
    label("count")
    mov(x, osr)
    jmp(x_dec, "store")
    label("store")
    mov(osr, x)[6]


def dshot_program(rp2: "Any") -> "Any":
    return rp2.asm_pio(sideset_init=rp2.PIO.OUT_LOW, out_shiftdir=rp2.PIO.SHIFT_LEFT)(_dshot)


def probe_program(rp2: "Any") -> "Any":
    return rp2.asm_pio(in_shiftdir=rp2.PIO.SHIFT_LEFT, fifo_join=rp2.PIO.JOIN_RX)(_probe)
