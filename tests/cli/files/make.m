% Writes octave.txt, v6.mat and v7.mat: octave-cli make.m
save_header_format_string("# Created by Octave");
dense = [4 1.5 0; 2 3 -1]; scalar = 2.5; cplx = dense + 1i; f32 = single(dense); c64 = single(cplx);
i16 = int16([1 2 3; -4 5 6]); u64 = intmax("uint64"); mask = dense > 1; cube = reshape(1:12, 2, 3, 2);
sp = sparse(dense); sp_cplx = sp * 1i; sp_mask = sp > 1; sp_zero = sparse(2, 2); empty = zeros(0, 3);
diagonal = 2 * eye(2, 3); permutation = eye(3)(:, [2 3 1]); range = 0:0.1:0.3; found = find([0 1 1]);
missing = [NA Inf]; label = "a b"; cells = {1, struct("k", 1)}; problem.A = sp; problem.notes.n = 7; tail = [8 9];
save octave.txt
save -v6 v6.mat
save -v7 v7.mat
