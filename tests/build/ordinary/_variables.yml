course: Ordinary 101
