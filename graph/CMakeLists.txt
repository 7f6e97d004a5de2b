ingot_folder(graph ingot::tir)
