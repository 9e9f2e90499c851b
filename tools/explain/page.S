// Embeds the page's parts as C strings.
  .macro embed name, path
  .globl \name
  .hidden \name
\name:
  .incbin "\path"
  .byte 0
  .endm

  .section .rodata
  embed kFusorPageHtml, tools/explain/page.html
  embed kFusorPageStyle, tools/explain/page.css
  embed kFusorPageScript, tools/explain/page.js

  .section .note.GNU-stack, "", @progbits
