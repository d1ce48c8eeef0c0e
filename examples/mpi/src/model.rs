//! Skip-gram with negative sampling: a word's vector learns to tell its neighbours from random words.

use stridewise::{
    Axes, DType, Device, Expr, Fill, Key, Result, Tensor, concat, eval_all, update_all,
};

const WIDTH: usize = 32;
/// A word's neighbours reach this far to each side.
pub const REACH: usize = 2;
const RANDOM_WORDS: usize = 8;
const RATE: f64 = 0.1;

pub struct Model {
    /// `[2, words, WIDTH]`: each word's vector as a centre, and as a neighbour.
    pub vectors: Tensor,
    /// AdaGrad's sums of squared gradients.
    squares: Tensor,
}

impl Model {
    pub fn new(words: usize, key: Key, device: &Device) -> Result<Self> {
        let vectors = Tensor::from_fill(
            Fill::gaussian(0.0, 0.1, key),
            [2, words, WIDTH],
            DType::F32,
            device,
        )?;
        Ok(Self { squares: Tensor::zeros_like(&vectors)?, vectors })
    }

    /// The mean loss at `count` random places in `text`, and its gradient.
    pub fn loss_and_gradient(
        &self,
        text: &Tensor,
        count: usize,
        keys: [Key; 2],
    ) -> Result<[Tensor; 2]> {
        let places =
            |end, key, shape: &[usize]| Fill::uniform_int(0..end, key).expr(shape, DType::I64);
        let windows = text
            .windows(0, 2 * REACH + 1, 1)?
            .take(0, places(text.len() - 2 * REACH, keys[0], &[count]));
        let neighbours = concat(1, [windows.slice(1, ..REACH), windows.slice(1, REACH + 1..)]);
        let random = text.take(0, places(text.len(), keys[1], &[count, RANDOM_WORDS]));

        let vectors = Expr::from(&self.vectors);
        let centres = vectors.index(0, 0).take(0, windows.slice(1, REACH..=REACH));
        let others = vectors.index(0, 1).take(0, concat(1, [neighbours, random]));
        let (near, far) = (centres * others).sum(-1).split_at(1, 2 * REACH);
        let loss = concat(1, [-near, far]).softplus().mean(..);
        let [gradient] = loss.gradients([vectors]);
        eval_all([loss, gradient])
    }

    pub fn step(&mut self, gradient: Expr<'_>) -> Result<()> {
        update_all((&mut self.vectors, &mut self.squares), |(vectors, squares)| {
            let squares = squares + gradient.square();
            (vectors - gradient * RATE / (squares.sqrt() + 1e-8), squares)
        })
    }

    /// The `count` words whose vectors point most nearly as that of `word` does, itself included.
    pub fn nearest(&self, word: usize, count: usize) -> Result<Vec<i64>> {
        let centres = self.vectors.index(0, 0)?;
        let directions = &centres / centres.norm(Axes::keep(1));
        let [_, words] = (&directions * directions.index(0, word)).sum(1).top_k(0, count);
        words.eval()?.to_vec()
    }
}
