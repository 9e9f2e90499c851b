// Embeds libdevice, so that an installed Fusor has no file to find.
  .section .rodata
  .balign 16
  .globl kFusorLibdevice, kFusorLibdeviceEnd
  .hidden kFusorLibdevice, kFusorLibdeviceEnd
kFusorLibdevice:
  .incbin LIBDEVICE_PATH
kFusorLibdeviceEnd:

  .section .note.GNU-stack, "", @progbits
