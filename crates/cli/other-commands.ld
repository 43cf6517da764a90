/* The code that no run needs. See build.rs. */
SECTIONS { .text.others : {
*(.text.*whykilled_explain* .text.*whykilled_inject* .text.*whykilled_k8s*)
*(.text.*serde_saphyr* .text.*granit_parser* .text.*annotate_snippets* .text.*encoding_rs* .text.*clap_complete*)
*(.text.*jiff* .text.*9diagnosis6sizing* .text.*9whykilled7explain* .text.*9whykilled6inject* .text.*9whykilled8platform6recent*)
} } INSERT AFTER .text;
