# Writes a source file that holds INPUT's bytes. The digest makes a compiler cache see a changed INPUT.
file(SHA256 ${INPUT} digest)
file(WRITE ${OUTPUT} "#include <string_view>
asm(R\"(.pushsection .rodata
# ${digest}
embedded_${NAME}_begin: .incbin \"${INPUT}\"
embedded_${NAME}_end: .byte 0
.popsection)\");
extern \"C\" __attribute__((visibility(\"hidden\"))) const char embedded_${NAME}_begin[], embedded_${NAME}_end[];
namespace inquest::embedded {
std::string_view ${NAME}() { return {embedded_${NAME}_begin, embedded_${NAME}_end}; }
}
")
