ingot_folder(tir ingot::runtime fmt::fmt)
